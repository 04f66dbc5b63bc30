#pragma once

#include <pybind11/pybind11.h>

#include <cstdint>

// Counts that tell, without the GIL, whether Python's values may have changed.

namespace kernhost::python {

/// Goes up whenever the host starts or stops running a script's code.
std::uint64_t script_runs();
void count_script_run();

/// Goes up whenever a watched dict changes.
std::uint64_t dict_changes();
/// Needs the GIL.
void watch_dict(const pybind11::handle& dict);

} // namespace kernhost::python
