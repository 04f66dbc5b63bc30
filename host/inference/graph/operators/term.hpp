#pragma once

#include "inference/graph/builder.hpp"

namespace kernhost::graph {

/// A node together with its builder, so that formulas read as formulas. An operand that is a plain
/// number takes the node's dtype.
class Term {
public:
    using Operand = std::variant<Term, double>;

    Term(Builder& builder, NodeId id) : builder_(&builder), id_(id) {}

    [[nodiscard]] NodeId id() const { return id_; }
    [[nodiscard]] Builder& builder() const { return *builder_; }
    [[nodiscard]] const Node& node() const { return (*builder_)[id_]; }
    [[nodiscard]] const Shape& shape() const { return node().shape; }
    [[nodiscard]] std::size_t rank() const { return shape().size(); }
    [[nodiscard]] std::int64_t count() const { return node().count(); }
    [[nodiscard]] DType dtype() const { return node().dtype; }
    [[nodiscard]] bool is_constant() const { return node().is<Constant, Iota>(); }

    /// A scalar of this term's dtype.
    [[nodiscard]] Term number(double value) const;
    [[nodiscard]] Term apply(Function function) const;
    [[nodiscard]] Term apply(Function function, const Operand& right) const;
    Term operator+(const Operand& right) const;
    Term operator-(const Operand& right) const;
    Term operator*(const Operand& right) const;
    Term operator/(const Operand& right) const;
    Term operator<(const Operand& right) const;
    Term operator<=(const Operand& right) const;
    Term operator>(const Operand& right) const;
    Term operator>=(const Operand& right) const;
    Term operator&(Term right) const;
    Term operator-() const;
    [[nodiscard]] Term clamped(const Operand& low, const Operand& high) const;
    /// `yes` where this condition holds, and `no` elsewhere.
    [[nodiscard]] Term select(Term yes, const Operand& no) const;

    // These are the Builder's helpers.
    [[nodiscard]] Term cast(DType dtype) const;
    [[nodiscard]] Term reshape(Shape shape) const;
    [[nodiscard]] Term transpose(std::vector<std::size_t> axes) const;
    [[nodiscard]] Term slice(std::size_t axis, std::int64_t start, std::int64_t count,
                             std::int64_t step = 1) const;
    [[nodiscard]] Term expand(Shape shape) const;
    [[nodiscard]] Term reduce(Reduction reduction, std::size_t axis) const;
    [[nodiscard]] Term take(std::span<const Term> positions) const;
    [[nodiscard]] Term iota(std::size_t axis) const;

    /// Pads one axis. A negative amount crops it.
    [[nodiscard]] Term pad(std::size_t axis, std::int64_t before, std::int64_t after,
                           double value = 0) const;
    /// As a list that broadcasts along `axis` of a tensor of that rank.
    [[nodiscard]] Term along(std::size_t axis, std::size_t rank) const;
    /// Replaces an axis with the elements at these positions, which may have any shape. A position
    /// outside the axis is moved to its nearer end. Regular positions become a view.
    [[nodiscard]] Term gather(std::size_t axis, Term positions) const;
    /// Reads along one axis at positions of this term's rank, and passes the other axes along.
    [[nodiscard]] Term gather_elements(std::size_t axis, Term positions) const;

private:
    [[nodiscard]] Term with(NodeId id) const { return {*builder_, id}; }
    [[nodiscard]] Term resolved(const Operand& operand) const;

    Builder* builder_;
    NodeId id_;
};

using Terms = std::vector<Term>;

Term concat(const Terms& terms, std::size_t axis);
/// 0, 1, 2 and so on, as int64s.
Term counting(Builder& builder, std::int64_t count);

/// The shape with its axes from `first` up to `end` replaced by these sizes.
Shape spliced(const Shape& shape, std::size_t first, std::size_t end, const Shape& sizes);
/// The product of the sizes from `first` up to `end`.
std::int64_t count_between(const Shape& shape, std::size_t first, std::size_t end);

} // namespace kernhost::graph
