#include "inference/engine/code/index.hpp"

#include "core/text.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>

namespace kernhost::engine {
namespace {

std::int64_t floor_divided(std::int64_t number, std::int64_t divisor) {
    return number / divisor - (number % divisor < 0 ? 1 : 0);
}

Index only(std::size_t variable) {
    Index index;
    index.terms.push_back({variable, 1});
    return index;
}

std::int64_t factor_of(const Index& index, std::size_t variable) {
    const auto term = std::ranges::find(index.terms, variable, &Index::Term::variable);
    return term != index.terms.end() ? term->factor : 0;
}

} // namespace

std::int64_t Index::common_factor() const {
    std::int64_t common = 0;
    for (const auto& term : terms) common = std::gcd(common, term.factor);
    return common;
}

Index operator+(Index left, const Index& right) {
    left.constant += right.constant;
    for (const auto& term : right.terms) {
        const auto place =
            std::ranges::lower_bound(left.terms, term.variable, {}, &Index::Term::variable);
        if (place == left.terms.end() || place->variable != term.variable) {
            left.terms.insert(place, term);
        } else if (place->factor += term.factor; place->factor == 0) {
            left.terms.erase(place);
        }
    }
    return left;
}

Index operator*(Index index, std::int64_t factor) {
    if (factor == 0) return 0;
    index.constant *= factor;
    for (auto& term : index.terms) term.factor *= factor;
    return index;
}

std::string Condition::text() const {
    return never ? "false" : tests.empty() ? "true" : joined(tests, " && ");
}

Condition operator&(Condition left, const Condition& right) {
    if (left.never || right.never) return {.never = true};
    for (const auto& test : right.tests) {
        const auto place = std::ranges::lower_bound(left.tests, test);
        if (place == left.tests.end() || *place != test) left.tests.insert(place, test);
    }
    return left;
}

Index Indexer::variable(const std::string& name, std::int64_t count) {
    if (count == 1) return 0;
    const auto known = std::ranges::find(variables_, name, &Variable::name);
    if (known != variables_.end()) return only(known - variables_.begin());
    variables_.push_back({name, count - 1});
    return only(variables_.size() - 1);
}

std::pair<std::int64_t, std::int64_t> Indexer::range(const Index& index) const {
    auto lowest = index.constant, highest = index.constant;
    for (const auto& [variable, factor] : index.terms) {
        (factor < 0 ? lowest : highest) += factor * variables_[variable].highest;
    }
    return {lowest, highest};
}

std::pair<Index, Index> Indexer::parted(const Index& index, std::int64_t unit) const {
    Index units, rest = index.constant;
    for (const auto& [variable, factor] : index.terms) {
        if (factor % unit == 0) {
            units.terms.push_back({variable, factor / unit});
        } else {
            rest.terms.push_back({variable, factor});
        }
    }
    units.constant = floor_divided(range(rest).first, unit);
    rest.constant -= units.constant * unit;
    return {units, rest};
}

std::pair<Index, Index> Indexer::divided(const Index& index, std::int64_t divisor) {
    const auto [whole, rest] = parted(index, divisor);
    const auto highest = range(rest).second;
    if (highest < divisor) return {whole, rest};

    // (8 * a + 3) / 80 is a / 10, which the eight neighbours can share.
    for (const auto& term : rest.terms) {
        const auto unit = std::gcd(divisor, term.factor);
        const auto [units, small] = parted(rest, unit);
        if (unit == 1 || range(small).second >= unit) continue;
        const auto [quotient, remainder] = divided(units, divisor / unit);
        return {whole + quotient, remainder * unit + small};
    }
    const auto dividend = text(rest);
    const auto by = [&](char sign, std::int64_t count) {
        const auto expression = formatted("unsigned({}) {} {}u", dividend, sign, divisor);
        return variable(code_.define("int", expression), count);
    };
    const auto quotient = by('/', highest / divisor + 1), remainder = by('%', divisor);
    const auto number = quotient.terms.front().variable;
    if (std::ranges::count(divisions_, number, &Division::quotient) == 0) {
        divisions_.push_back({rest, divisor, number, remainder.terms.front().variable});
    }
    return {whole + quotient, remainder};
}

Position Indexer::unflattened(Index number, std::span<const std::int64_t> shape) {
    Position position(shape.size());
    const std::size_t first =
        std::ranges::find_if(shape, [](auto size) { return size > 1; }) - shape.begin();
    if (first == shape.size()) return position;
    for (auto axis = shape.size() - 1; axis > first; --axis) {
        std::tie(number, position[axis]) = divided(number, shape[axis]);
    }
    position[first] = std::move(number);
    return position;
}

Index Indexer::offset(std::span<const Index> position,
                      std::span<const std::int64_t> strides) const {
    Index sum;
    for (std::size_t axis = 0; axis < position.size(); ++axis) {
        sum = std::move(sum) + position[axis] * strides[axis];
    }
    // A quotient and its remainder that meet again are the number that was divided.
    for (const auto& each : std::views::reverse(divisions_)) {
        const auto factor = factor_of(sum, each.remainder);
        if (factor == 0 || factor_of(sum, each.quotient) != factor * each.divisor) continue;
        const auto both = only(each.quotient) * each.divisor + only(each.remainder);
        sum = std::move(sum) + (each.dividend + both * -1) * factor;
    }
    return sum;
}

Condition Indexer::at_least(const Index& index, std::int64_t lowest) {
    const auto [least, most] = range(index);
    if (least >= lowest) return {};
    if (most < lowest) return {.never = true};
    // In lowest terms, so that neighbours have the same test.
    const auto unit = index.common_factor();
    const auto units = parted(index + -lowest, unit).first;
    return {.tests = {code_.define("bool", text(units) + " >= 0")}};
}

std::string Indexer::text(const Index& index) const {
    std::string text;
    for (const auto& [variable, factor] : index.terms) {
        text += variables_[variable].name;
        if (factor != 1) text += " * " + std::to_string(factor);
        text += " + ";
    }
    return text + std::to_string(index.constant);
}

} // namespace kernhost::engine
