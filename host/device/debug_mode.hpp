#pragma once

namespace kernhost {

/// Whether KERNHOST_DEBUG asks for the debug mode. It is read once, since modules and memory are
/// shared by the whole process. Throws InputError for a value that means neither yes nor no.
bool debug_mode();

} // namespace kernhost
