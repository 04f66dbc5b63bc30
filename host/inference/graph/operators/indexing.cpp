// Operators that read or write elements at positions.

#include "inference/graph/fold.hpp"
#include "inference/graph/operators/operation.hpp"

#include <algorithm>
#include <numeric>

namespace kernhost::graph {
namespace {

/// Whether the node's elements are positions that a TopK or a Reduce found, however rearranged.
bool is_found_position(Term term) {
    const auto* node = &term.node();
    while (node->is<Reshape, Transpose, Slice, Expand>()) node = &term.builder()[node->inputs[0]];
    const auto* reduce = node->as<Reduce>();
    return node->is<TopK>() || (reduce != nullptr && reduce->reduction >= Reduction::arg_min);
}

/// Positions that may be counted from the back of an axis, counted from its front.
Term from_front(Term positions, std::int64_t length) {
    if (positions.dtype().kind != 'i') throw InputError("its indices are not integers");
    if (is_found_position(positions)) return positions;
    if (positions.is_constant()) {
        positions.builder().spend(positions.count() * int64.size);
        for (const auto each : integers_of(positions.node())) {
            if (each < -length || each >= length) {
                throw InputError("the index {} is outside an axis of size {}", each, length);
            }
        }
    }
    return (positions < 0.).select(positions + static_cast<double>(length), positions);
}

Terms gather(Operation& op) {
    const auto x = op.input(0);
    const auto axis = op.axis(x.rank(), 0);
    return {x.gather(axis, from_front(op.input(1), x.shape()[axis]))};
}

/// The indices of GatherElements or ScatterElements.
Term element_positions(Operation& op, std::size_t axis) {
    const auto x = op.input(0);
    const auto indices = op.input(1);
    for (std::size_t each = 0; each < x.rank(); ++each) {
        if (indices.rank() != x.rank() ||
            (each != axis && indices.shape()[each] > x.shape()[each])) {
            throw InputError("indices of {} do not fit a tensor of {}", shape_text(indices.shape()),
                             shape_text(x.shape()));
        }
    }
    return from_front(indices, x.shape()[axis]);
}

Terms gather_elements(Operation& op) {
    const auto axis = op.axis(op.input(0).rank(), 0);
    return {op.input(0).gather_elements(axis, element_positions(op, axis))};
}

/// The indices of GatherND or ScatterND, as one tensor for each of the axes after `skipped`. Each
/// keeps a last axis of size 1.
Terms coordinates(Operation& op, std::int64_t skipped) {
    const auto x = op.input(0);
    const auto indices = op.input(1);
    if (skipped < 0 || skipped >= std::ssize(indices.shape()) || indices.shape().back() < 1 ||
        skipped + indices.shape().back() > std::ssize(x.shape()) ||
        !std::equal(x.shape().begin(), x.shape().begin() + skipped, indices.shape().begin())) {
        throw InputError("indices of {} do not fit a tensor of {}", shape_text(indices.shape()),
                         shape_text(x.shape()));
    }
    Terms all;
    for (std::int64_t at = 0; at < indices.shape().back(); ++at) {
        all.push_back(
            from_front(indices.slice(indices.rank() - 1, at, 1), x.shape()[skipped + at]));
    }
    return all;
}

Terms gather_nd(Operation& op) {
    const auto x = op.input(0);
    const auto batch = op.integer("batch_dims", 0);
    const auto given = coordinates(op, batch);
    const auto& indices = given[0].shape();
    const auto lead = indices.size() - 1;
    const auto rest = spliced(x.shape(), 0, batch + given.size(), {});
    const auto shape = spliced(indices, lead, lead + 1, rest);
    Terms positions;
    const auto pass = [&](std::size_t first, std::size_t end) {
        for (; first < end; ++first)
            positions.emplace_back(op.builder, op.builder.iota(shape, first));
    };
    pass(0, batch);
    for (const auto each : given) {
        positions.push_back(each.reshape(spliced(indices, lead, lead + 1, Shape(rest.size(), 1))));
    }
    pass(lead, shape.size());
    return {x.take(positions)};
}

/// For each row, the last of the targets that names it, or -1. Each row looks at every target.
Term last_writers(std::int64_t rows, Term targets) {
    constexpr std::int64_t most_comparisons = 1 << 28;
    if (rows * targets.count() > most_comparisons) {
        throw Unsupported("its indices depend on values, and there are too many of them");
    }
    const auto all = targets.along(1, 2);
    const auto hits = all.apply(Function::equal, counting(all.builder(), rows).along(0, 2));
    return hits.select(all.iota(1), -1.).reduce(Reduction::max, 1).reshape({rows});
}

/// The rows of `data`, of which those that `targets` names are replaced by the rows of `updates`.
Term with_rows_replaced(Term data, Term targets, Term updates) {
    auto& builder = data.builder();
    const auto rows = data.shape()[0];
    const auto looked_up = [&](Term writers) {
        return (writers >= 0.).along(0, 2).select(updates.gather(0, writers), data);
    };
    if (!targets.is_constant()) return looked_up(last_writers(rows, targets));
    builder.spend((rows + targets.count()) * int64.size);
    Shape sources(rows, -1);
    std::int64_t next = 0;
    for (const auto row : integers_of(targets.node())) sources[row] = next++;

    // A few long runs are a Concat, which the kernels read without looking anything up.
    constexpr std::size_t most_runs = 8;
    Terms runs;
    std::int64_t start = 0;
    for (std::int64_t end = 1; end <= rows && runs.size() < most_runs; ++end) {
        const bool is_kept = sources[start] < 0;
        if (end < rows && sources[end] == (is_kept ? -1 : sources[end - 1] + 1)) continue;
        runs.push_back(
            (is_kept ? data : updates).slice(0, is_kept ? start : sources[start], end - start));
        start = end;
    }
    if (start == rows) return runs.empty() ? data : concat(runs, 0);
    return looked_up({builder, builder.integers({rows}, sources)});
}

/// Writes the updates at positions that are given for each of the first axes. A position that is
/// not constant may be too large, and its update is then dropped.
Terms scattered(Operation& op, const Terms& positions) {
    op.choice("reduction", {"none"});
    const auto x = op.input(0);
    auto row = positions[0].cast(int64);
    for (std::size_t axis = 1; axis < positions.size(); ++axis) {
        row = row * static_cast<double>(x.shape()[axis]) + positions[axis].cast(int64);
    }
    const auto width = count_between(x.shape(), positions.size(), x.rank());
    const auto rows = x.reshape({count_between(x.shape(), 0, positions.size()), width});
    return {with_rows_replaced(rows, row, op.input(2).reshape({row.count(), width}))
                .reshape(x.shape())};
}

Terms scatter_nd(Operation& op) { return scattered(op, coordinates(op, 0)); }

Terms scatter_elements(Operation& op) {
    const auto axis = op.axis(op.input(0).rank(), 0);
    const auto given = element_positions(op, axis);
    Terms positions;
    for (std::size_t each = 0; each < given.rank(); ++each) {
        positions.push_back(each == axis ? given : given.iota(each));
    }
    return scattered(op, positions);
}

Terms top_k(Operation& op) {
    const auto x = op.floats(0);
    const auto axis = op.axis(x.rank(), -1);
    const auto count = op.opset < 10 ? Shape{op.integer("k")} : integers_of(op.constant(1));
    if (count.size() != 1 || count[0] < 0 || count[0] > x.shape()[axis]) {
        throw InputError("its k must be one number from 0 to {}", x.shape()[axis]);
    }
    // The order is free where it is not asked for.
    op.ignore("sorted");
    std::vector<std::size_t> swap(x.rank());
    std::iota(swap.begin(), swap.end(), 0);
    std::swap(swap[axis], swap.back());
    const auto keys = op.flag("largest", true) ? x : -x;
    const auto positions = top_positions(keys.transpose(swap), count[0]).transpose(swap);
    return {x.gather_elements(axis, positions), positions};
}

Terms triangle(Operation& op) {
    const auto x = op.input(0);
    if (x.rank() < 2) throw InputError("its input must be a matrix");
    const auto diagonal = x.iota(x.rank() - 1) - x.iota(x.rank() - 2);
    const auto edge = op.has_input(1) ? op.input(1).reshape({}) : diagonal.number(0);
    return {(op.flag("upper", true) ? diagonal >= edge : diagonal <= edge).select(x, 0.)};
}

Terms one_hot(Operation& op) {
    const auto indices = op.input(0).cast(int64);
    const auto axis = op.axis(indices.rank() + 1, -1);
    std::ignore = op.constant_number(1);
    const auto classes = counting(op.builder, integers_of(op.constant(1))[0]);
    const auto given = indices.reshape(spliced(indices.shape(), axis, axis, {1}));
    const auto is_hot = (given < 0.)
                            .select(given + static_cast<double>(classes.count()), given)
                            .apply(Function::equal, classes.along(axis, given.rank()));
    const auto values = op.input(2).reshape({2});
    return {is_hot.select(values.slice(0, 1, 1), values.slice(0, 0, 1))};
}

} // namespace

Term top_positions(Term values, std::int64_t count) {
    auto& builder = values.builder();
    const auto shape = spliced(values.shape(), values.rank() - 1, values.rank(), {count});
    return {builder, builder.add(TopK{}, {values.id()}, shape, int64)};
}

Operators indexing_operators() {
    return {{"Gather", gather},
            {"GatherElements", gather_elements},
            {"GatherND", gather_nd},
            {"OneHot", one_hot},
            {"Scatter", scatter_elements},
            {"ScatterElements", scatter_elements},
            {"ScatterND", scatter_nd},
            {"TopK", top_k},
            {"Trilu", triangle}};
}

} // namespace kernhost::graph
