#include "inference/graph/operators/term.hpp"

#include "inference/graph/fold.hpp"

#include <algorithm>

namespace kernhost::graph {
namespace {

/// The axis as a view, if the positions are evenly spaced and each is repeated equally often. The
/// repeats are an axis of their own.
std::optional<Term> as_view(Term data, std::size_t axis, const Shape& positions) {
    const auto total = std::ssize(positions);
    const auto is_other = [&](std::int64_t position) { return position != positions[0]; };
    const auto repeats = std::ranges::find_if(positions, is_other) - positions.begin();
    if (total == 0 || total % repeats != 0) return std::nullopt;
    const auto step = repeats < total ? positions[repeats] - positions[0] : 1;
    for (std::int64_t at = 0; at < total; ++at) {
        if (positions[at] != positions[0] + at / repeats * step) return std::nullopt;
    }
    const auto part = data.slice(axis, positions[0], total / repeats, step);
    if (repeats == 1) return part;
    return part.reshape(spliced(part.shape(), axis + 1, axis + 1, {1}))
        .expand(spliced(part.shape(), axis + 1, axis + 1, {repeats}));
}

std::vector<NodeId> ids_of(std::span<const Term> terms) {
    std::vector<NodeId> ids;
    for (const auto term : terms) ids.push_back(term.id());
    return ids;
}

} // namespace

Term Term::number(double value) const { return with(builder_->scalar(value, dtype())); }

Term Term::resolved(const Operand& operand) const {
    const auto* term = std::get_if<Term>(&operand);
    return term ? *term : number(std::get<double>(operand));
}

Term Term::apply(Function function) const { return with(builder_->pointwise(function, {id_})); }

Term Term::apply(Function function, const Operand& right) const {
    return with(builder_->pointwise(function, {id_, resolved(right).id_}));
}

Term Term::operator+(const Operand& right) const { return apply(Function::add, right); }
Term Term::operator-(const Operand& right) const { return apply(Function::subtract, right); }
Term Term::operator*(const Operand& right) const { return apply(Function::multiply, right); }
Term Term::operator/(const Operand& right) const { return apply(Function::divide, right); }
Term Term::operator<(const Operand& right) const { return apply(Function::less, right); }
Term Term::operator<=(const Operand& right) const { return apply(Function::less_or_equal, right); }
Term Term::operator>(const Operand& right) const { return resolved(right) < *this; }
Term Term::operator>=(const Operand& right) const { return resolved(right) <= *this; }
Term Term::operator&(Term right) const { return apply(Function::logical_and, right); }
Term Term::operator-() const { return apply(Function::negate); }

Term Term::clamped(const Operand& low, const Operand& high) const {
    return apply(Function::max, low).apply(Function::min, high);
}

Term Term::select(Term yes, const Operand& no) const {
    return with(builder_->pointwise(Function::select, {id_, yes.id_, yes.resolved(no).id_}));
}

Term Term::cast(DType dtype) const { return with(builder_->cast(id_, dtype)); }
Term Term::reshape(Shape shape) const { return with(builder_->reshape(id_, std::move(shape))); }
Term Term::expand(Shape shape) const { return with(builder_->expand(id_, std::move(shape))); }
Term Term::iota(std::size_t axis) const { return with(builder_->iota(shape(), axis)); }

Term Term::transpose(std::vector<std::size_t> axes) const {
    return with(builder_->transpose(id_, std::move(axes)));
}

Term Term::slice(std::size_t axis, std::int64_t start, std::int64_t count,
                 std::int64_t step) const {
    return with(builder_->slice(id_, axis, start, count, step));
}

Term Term::reduce(Reduction reduction, std::size_t axis) const {
    return with(builder_->reduce(id_, reduction, axis));
}

Term Term::take(std::span<const Term> positions) const {
    return with(builder_->take(id_, ids_of(positions)));
}

Term Term::pad(std::size_t axis, std::int64_t before, std::int64_t after, double value) const {
    const auto length = shape()[axis];
    const auto first = std::clamp<std::int64_t>(-before, 0, length);
    const auto kept = std::clamp<std::int64_t>(length + after, first, length) - first;
    const auto total = before + length + after;
    require_possible({total});
    Shape front(rank());
    Shape back(rank());
    front[axis] = std::clamp<std::int64_t>(before, 0, total);
    back[axis] = total - front[axis] - kept;
    return with(builder_->pad(slice(axis, first, kept).id_, front, back, value));
}

Term Term::along(std::size_t axis, std::size_t rank) const {
    Shape sizes(rank, 1);
    sizes[axis] = count();
    return reshape(sizes);
}

Term Term::gather(std::size_t axis, Term positions) const {
    const auto result = spliced(shape(), axis, axis + 1, positions.shape());
    if (positions.is_constant() && count() > 0) {
        builder_->spend(positions.count() * int64.size);
        auto values = integers_of(positions.node());
        for (auto& each : values) each = std::clamp<std::int64_t>(each, 0, shape()[axis] - 1);
        if (const auto view = as_view(*this, axis, values)) return view->reshape(result);
    }
    Terms all;
    for (std::size_t each = 0; each < rank(); ++each) {
        if (each == axis) {
            all.push_back(
                positions.reshape(spliced(Shape(rank(), 1), axis, axis + 1, positions.shape())));
        } else {
            all.push_back(
                with(builder_->iota(result, each < axis ? each : each + positions.rank() - 1)));
        }
    }
    return take(all);
}

Term Term::gather_elements(std::size_t axis, Term positions) const {
    Terms all;
    for (std::size_t each = 0; each < rank(); ++each) {
        all.push_back(each == axis ? positions : positions.iota(each));
    }
    return take(all);
}

Term concat(const Terms& terms, std::size_t axis) {
    auto& builder = terms.front().builder();
    return {builder, builder.concat(ids_of(terms), axis)};
}

Term counting(Builder& builder, std::int64_t count) { return {builder, builder.iota({count}, 0)}; }

Shape spliced(const Shape& shape, std::size_t first, std::size_t end, const Shape& sizes) {
    Shape result(shape.begin(), shape.begin() + first);
    for (const auto size : sizes) result.push_back(size);
    for (const auto size : std::span(shape).subspan(end)) result.push_back(size);
    return result;
}

std::int64_t count_between(const Shape& shape, std::size_t first, std::size_t end) {
    return element_count(Shape(shape.begin() + first, shape.begin() + end));
}

} // namespace kernhost::graph
