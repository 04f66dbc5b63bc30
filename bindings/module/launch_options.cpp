#include "bindings/module/launch_options.hpp"

#include "bindings/module/conversions.hpp"
#include "core/text.hpp"

#include <algorithm>
#include <array>

namespace kernhost::python {
namespace {

using Sizes = std::array<std::int64_t, 3>;

constexpr Sizes max_block{1024, 1024, 64};
constexpr Sizes max_grid{0x7fffffff, 65535, 65535};
constexpr std::int64_t max_shared_bytes = 1 << 20;

/// Ones for what is not given.
Sizes to_sizes(const py::handle& value, std::string_view keyword) {
    Sizes sizes{1, 1, 1};
    if (!value) return sizes;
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

void set_checked(Dim3& target, const Sizes& sizes, const Sizes& limits, std::string_view what) {
    if (sizes[0] > limits[0] || sizes[1] > limits[1] || sizes[2] > limits[2]) {
        throw py::value_error(formatted("a {} of {} is larger than CUDA's limit of {}", what,
                                        shape_text({sizes.begin(), sizes.end()}),
                                        shape_text({limits.begin(), limits.end()})));
    }
    target.x = static_cast<unsigned>(sizes[0]);
    target.y = static_cast<unsigned>(sizes[1]);
    target.z = static_cast<unsigned>(sizes[2]);
}

std::string_view text_of(PyObject* name) {
    if (PyUnicode_IS_COMPACT_ASCII(name)) {
        return {static_cast<const char*>(PyUnicode_DATA(name)),
                static_cast<std::size_t>(PyUnicode_GET_LENGTH(name))};
    }
    const char* text = PyUnicode_AsUTF8(name);
    if (text == nullptr) throw py::error_already_set();
    return text;
}

/// Each is null unless it was given.
struct Options {
    Options(const Keywords& keywords, std::string_view kernel) {
        for (std::size_t at = 0; at < keywords.names.size(); ++at) {
            named(text_of(keywords.names[at]), kernel) = keywords.values[at];
        }
    }

    py::handle& named(std::string_view keyword, std::string_view kernel) {
        if (keyword == "threads") return threads;
        if (keyword == "block") return block;
        if (keyword == "grid") return grid;
        if (keyword == "stream") return stream;
        if (keyword == "shared") return shared;
        const std::vector<std::string> known{"threads", "block", "grid", "shared", "stream"};
        throw py::type_error(
            formatted("{}() takes its arguments by position, and has no option '{}'{}", kernel,
                      keyword, suggestion(keyword, known)));
    }

    py::handle threads, block, grid, shared, stream;
};

unsigned to_shared_bytes(const py::handle& value) {
    const auto bytes = to_integer(value);
    if (bytes < 0 || bytes > max_shared_bytes) {
        throw py::value_error(formatted("shared={} is not a size that a block can have", bytes));
    }
    return static_cast<unsigned>(bytes);
}

} // namespace

py::handle read_launch_options(const Keywords& keywords, std::string_view kernel, Launch& launch) {
    const Options given(keywords, kernel);
    if (given.threads ? static_cast<bool>(given.grid) : !given.block) {
        throw py::type_error(formatted("{}() needs either threads=, or block= and grid=", kernel));
    }
    launch.shared_bytes = given.shared ? to_shared_bytes(given.shared) : 0;

    const auto max_threads = launch.kernel->max_threads_per_block();
    const auto threads = to_sizes(given.threads, "threads");
    const auto block =
        given.block ? to_sizes(given.block, "block") : block_for(threads, max_threads);
    set_checked(launch.block, block, max_block, "block");
    if (const auto count = launch.block.count(); count == 0 || count > max_threads) {
        throw py::value_error(
            formatted("{}() takes 1 to {} threads in a block, not {}", kernel, max_threads, count));
    }
    auto grid = to_sizes(given.grid, "grid");
    if (given.threads) {
        std::ranges::transform(threads, block, grid.begin(), [](auto wanted, auto size) {
            return wanted / size + (wanted % size != 0 ? 1 : 0);
        });
    }
    set_checked(launch.grid, grid, max_grid, "grid");
    return given.stream;
}

} // namespace kernhost::python
