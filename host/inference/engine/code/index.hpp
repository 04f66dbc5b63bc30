#pragma once

#include "device/array.hpp"
#include "inference/engine/code/statements.hpp"

// Positions in generated code, kept as sums of multiples of variables whose ranges are known. That
// removes most divisions and bounds checks, and shows which loads are adjacent and aligned.

namespace kernhost::engine {

struct Index {
    struct Term {
        std::size_t variable = 0;
        std::int64_t factor = 0;

        bool operator==(const Term&) const = default;
    };

    Index() = default;
    Index(std::int64_t value) : constant(value) {}

    bool operator==(const Index&) const = default;

    /// The largest number that divides every factor, or 0 if there are no terms.
    [[nodiscard]] std::int64_t common_factor() const;

    /// Sorted by variable.
    std::vector<Term> terms;
    std::int64_t constant = 0;
};

Index operator+(Index left, const Index& right);
Index operator*(Index index, std::int64_t factor);

/// An index for each axis of a tensor.
using Position = std::vector<Index>;

/// When something is wanted. Where it is not, its position may be outside the tensor.
struct Condition {
    /// The names of bools that must all be true, sorted.
    std::vector<std::string> tests;
    bool never = false;

    bool operator==(const Condition&) const = default;

    [[nodiscard]] bool always() const { return !never && tests.empty(); }
    [[nodiscard]] std::string text() const;
};

Condition operator&(Condition left, const Condition& right);

/// Arithmetic on the indices of one function.
class Indexer {
public:
    explicit Indexer(Statements& code) : code_(code) {}

    /// `name` is an int of the function's, from 0 to below `count`.
    Index variable(const std::string& name, std::int64_t count);

    /// The quotient, rounded down, and the remainder.
    std::pair<Index, Index> divided(const Index& index, std::int64_t divisor);
    /// The position of an element, given its number in row-major order.
    Position unflattened(Index number, std::span<const std::int64_t> shape);
    /// The sum of each index times its stride.
    [[nodiscard]] Index offset(std::span<const Index> position,
                               std::span<const std::int64_t> strides) const;

    Condition at_least(const Index& index, std::int64_t lowest);
    Condition below(const Index& index, std::int64_t end) { return at_least(index * -1, 1 - end); }
    Condition within(const Index& index, std::int64_t size) {
        return at_least(index, 0) & below(index, size);
    }

    [[nodiscard]] std::string text(const Index& index) const;

private:
    struct Variable {
        std::string name;
        std::int64_t highest = 0;
    };
    struct Division {
        Index dividend;
        std::int64_t divisor = 1;
        std::size_t quotient = 0;
        std::size_t remainder = 0;
    };

    [[nodiscard]] std::pair<std::int64_t, std::int64_t> range(const Index& index) const;
    /// Parts an index into multiples of `unit`, and a rest that is never negative.
    [[nodiscard]] std::pair<Index, Index> parted(const Index& index, std::int64_t unit) const;

    Statements& code_;
    std::vector<Variable> variables_;
    std::vector<Division> divisions_;
};

} // namespace kernhost::engine
