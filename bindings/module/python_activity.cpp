#include "bindings/module/python_activity.hpp"

#include <atomic>

namespace kernhost::python {
namespace {

// Like the interpreter that they describe, these belong to the process.
std::atomic<std::uint64_t> runs = 0;
std::atomic<std::uint64_t> changes = 0;

int count_change(PyDict_WatchEvent /*event*/, PyObject* /*dict*/, PyObject* /*key*/,
                 PyObject* /*value*/) {
    ++changes;
    return 0;
}

} // namespace

std::uint64_t script_runs() { return runs; }

void count_script_run() { ++runs; }

std::uint64_t dict_changes() { return changes; }

void watch_dict(const pybind11::handle& dict) {
    static const int watcher = PyDict_AddWatcher(count_change);
    if (PyDict_Watch(watcher, dict.ptr()) != 0) throw pybind11::error_already_set();
}

} // namespace kernhost::python
