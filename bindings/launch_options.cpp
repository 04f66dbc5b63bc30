#include "bindings/launch_options.hpp"

#include "bindings/conversions.hpp"
#include "core/text.hpp"

#include <algorithm>
#include <array>

namespace kernhost::python {
namespace {

using Sizes = std::array<std::int64_t, 3>;

constexpr Sizes max_block{1024, 1024, 64};
constexpr Sizes max_grid{0x7fffffff, 65535, 65535};
constexpr std::int64_t max_shared_bytes = 1 << 20;

Sizes to_sizes(const py::handle& value, std::string_view keyword) {
    Sizes sizes{1, 1, 1};
    std::size_t count = 0;
    const auto add = [&](const py::handle& size) {
        if (count++ < sizes.size()) sizes.at(count - 1) = to_integer(size);
    };
    if (PyTuple_Check(value.ptr())) {
        for (const auto& size : py::reinterpret_borrow<py::tuple>(value)) add(size);
    } else if (PyLong_Check(value.ptr()) || !py::isinstance<py::iterable>(value)) {
        add(value);
    } else {
        for (const auto& size : value) add(size);
    }
    if (count == 0 || count > sizes.size() || std::ranges::min(sizes) < 0) {
        throw py::value_error(
            formatted("{}= takes one to three sizes, none of them negative", keyword));
    }
    return sizes;
}

/// A warp's width across, so that neighbouring threads read neighbouring pixels.
Sizes block_for(const Sizes& threads, unsigned max_threads) {
    const std::int64_t budget = std::min(256U, max_threads);
    const auto x = std::clamp<std::int64_t>(
        threads[0], 1, threads[1] > 1 ? std::min<std::int64_t>(32, budget) : budget);
    return {x, std::clamp<std::int64_t>(threads[1], 1, budget / x), 1};
}

Dim3 checked(const Sizes& sizes, const Sizes& limits, std::string_view what) {
    if (!std::ranges::equal(sizes, limits, std::less_equal())) {
        throw py::value_error(formatted("a {} of {} is larger than CUDA's limit of {}", what,
                                        shape_text({sizes.begin(), sizes.end()}),
                                        shape_text({limits.begin(), limits.end()})));
    }
    return {static_cast<unsigned>(sizes[0]), static_cast<unsigned>(sizes[1]),
            static_cast<unsigned>(sizes[2])};
}

} // namespace

LaunchOptions::LaunchOptions(const Keywords& keywords, std::string_view kernel,
                             unsigned max_threads) {
    std::optional<Sizes> threads;
    std::optional<Sizes> block_sizes;
    std::optional<Sizes> grid_sizes;
    for (std::size_t at = 0; at < keywords.names.size(); ++at) {
        const py::handle value = keywords.values[at];
        const char* text = PyUnicode_AsUTF8(keywords.names[at]);
        if (text == nullptr) throw py::error_already_set();
        const std::string_view keyword = text;
        if (keyword == "threads") {
            threads = to_sizes(value, keyword);
        } else if (keyword == "block") {
            block_sizes = to_sizes(value, keyword);
        } else if (keyword == "grid") {
            grid_sizes = to_sizes(value, keyword);
        } else if (keyword == "stream") {
            stream = value;
        } else if (keyword == "shared") {
            const auto bytes = to_integer(value);
            if (bytes < 0 || bytes > max_shared_bytes) {
                throw py::value_error(
                    formatted("shared={} is not a size that a block can have", bytes));
            }
            shared_bytes = static_cast<unsigned>(bytes);
        } else {
            const std::vector<std::string> known{"threads", "block", "grid", "shared", "stream"};
            throw py::type_error(formatted("{}() takes its arguments by position, and has no "
                                           "option '{}'{}",
                                           kernel, keyword, suggestion(keyword, known)));
        }
    }
    if (threads ? grid_sizes.has_value() : !block_sizes) {
        throw py::type_error(formatted("{}() needs either threads=, or block= and grid=", kernel));
    }

    const auto per_block =
        block_sizes ? *block_sizes : block_for(threads.value_or(Sizes{}), max_threads);
    block = checked(per_block, max_block, "block");
    if (block.count() == 0 || block.count() > max_threads) {
        throw py::value_error(formatted("{}() takes 1 to {} threads in a block, not {}", kernel,
                                        max_threads, block.count()));
    }
    auto blocks = grid_sizes.value_or(Sizes{1, 1, 1});
    if (threads) {
        std::ranges::transform(*threads, per_block, blocks.begin(), [](auto wanted, auto size) {
            return wanted / size + (wanted % size != 0 ? 1 : 0);
        });
    }
    grid = checked(blocks, max_grid, "grid");
}

} // namespace kernhost::python
