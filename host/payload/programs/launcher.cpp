// The start of the single file: unpacks the runtime that follows it, once, and runs the host.

#include "core/cache_folder.hpp"
#include "payload/archive.hpp"
#include "payload/host_loader.hpp"
#include "payload/runtime_store.hpp"

namespace kernhost::payload {
namespace {

HeldRuntime own_runtime() {
    const auto path = own_executable();
    try {
        const SingleFile file(path);
        return unpacked_runtime(file, cache_folder());
    } catch (const DamageError& damage) {
        throw InputError("{} is damaged: {}; copy or download it again", path.string(),
                         std::string_view(damage.what()));
    }
}

} // namespace
} // namespace kernhost::payload

int main(int argc, char** argv) {
    using namespace kernhost;
    try {
        const auto runtime = payload::own_runtime();
        // Not a return: the runtime must stay held while exit handlers run from it.
        std::exit(payload::load_host({runtime.root})(argc, argv));
    } catch (const InputError& failure) {
        payload::report_failure(failure.what());
        return 2;
    } catch (const std::exception& failure) {
        payload::report_failure(failure.what());
        return 1;
    }
}
