// The operators that choose some of their input, and so make a count.

#include "inference/graph/operators/counted.hpp"

#include <algorithm>
#include <cmath>

namespace kernhost::graph {
namespace {

Count count_of(Term chosen) {
    const auto ones = chosen.reshape({chosen.count()}).cast(dtypes::float32);
    // Floats count exactly only this far.
    const auto summed = chosen.count() <= (1 << 24) ? ones : ones.cast(int64);
    return {summed.reduce(Reduction::sum, 0).cast(int64).reshape({}), chosen.count()};
}

/// The flat positions of the bools that hold, in order, and then those of the others.
Term chosen_first(Term chosen) {
    return top_positions(chosen.reshape({chosen.count()}).cast(dtypes::float32), chosen.count());
}

/// Boxes of (batch, N, 4) as their low corners and then their high ones.
Term ordered_corners(Term boxes, bool has_centres) {
    const auto first = boxes.slice(2, 0, 2);
    const auto second = boxes.slice(2, 2, 2);
    if (has_centres) return concat({first - second * 0.5, first + second * 0.5}, 2);
    return concat({first.apply(Function::min, second), first.apply(Function::max, second)}, 2);
}

} // namespace

Value non_zero(const Value& input) {
    auto chosen = input.term.cast(dtypes::boolean);
    if (input.axis) chosen = chosen & input.is_real();
    if (chosen.rank() == 0) chosen = chosen.reshape({1});
    const auto flat = chosen_first(chosen).along(1, 2);
    const auto& shape = chosen.shape();
    Terms coordinates;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        const auto row = flat / static_cast<double>(count_between(shape, axis + 1, shape.size()));
        coordinates.push_back(
            axis == 0 ? row : row.apply(Function::remainder, static_cast<double>(shape[axis])));
    }
    return counted_along(concat(coordinates, 0), 1, count_of(chosen));
}

Value non_max_suppression(Operation& op, const std::vector<std::optional<Value>>& inputs) {
    const auto boxes = op.floats(0, 3);
    const auto scores = op.floats(1, 3);
    const auto batch = scores.shape()[0];
    const auto classes = scores.shape()[1];
    const auto length = scores.shape()[2];
    if (scores.rank() != 3 || boxes.shape() != Shape{batch, length, 4}) {
        throw InputError("boxes of {} do not fit scores of {}", shape_text(boxes.shape()),
                         shape_text(scores.shape()));
    }
    const auto rows = batch * classes;
    const auto wanted = op.has_input(2) ? op.constant_number(2) : 0;
    const auto most = wanted > 0 ? static_cast<std::int64_t>(std::min<double>(wanted, length)) : 0;
    const Suppress suppress{op.has_input(3) ? static_cast<float>(op.constant_number(3)) : 0};

    auto takes_part =
        op.has_input(4) ? scores > op.input(4).reshape({}) : scores.apply(Function::equal, scores);
    if (inputs[1]->axis) takes_part = takes_part & inputs[1]->is_real();
    const auto keys = takes_part.select(scores, -INFINITY).reshape({rows, length});
    const auto order = top_positions(keys, length);

    const auto corners = ordered_corners(boxes, op.flag("center_point_box"));
    const auto picture = counting(op.builder, rows) / static_cast<double>(classes);
    const auto sorted =
        corners.take(Terms{picture.along(0, 3), order.reshape({rows, length, 1}), corners.iota(2)});
    const auto sorted_part = takes_part.reshape({rows, length}).gather_elements(1, order);
    const Term kept(op.builder,
                    op.builder.add(suppress, {sorted.id(), sorted_part.id()}, {rows, most}, int64));

    // Each row of the result is a picture, a class and a box.
    const auto row = counting(op.builder, rows * most).along(0, 2) / static_cast<double>(most);
    auto table = concat({row / static_cast<double>(classes),
                         row.apply(Function::remainder, static_cast<double>(classes)),
                         order.gather_elements(1, kept).reshape({rows * most, 1})},
                        1);
    const auto stays = kept >= 0.;
    if (rows > 1) table = table.gather(0, chosen_first(stays));
    return counted_along(table, 0, count_of(stays));
}

} // namespace kernhost::graph
