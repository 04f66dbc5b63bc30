// The start of the single file: unpacks the runtime that follows it, once, and runs the host.

#include "core/app_layout.hpp"
#include "core/cache_folder.hpp"
#include "payload/archive.hpp"
#include "payload/host_loader.hpp"
#include "payload/process_start.hpp"
#include "payload/runtime_store.hpp"

namespace kernhost::payload {
namespace {

struct Unpacked {
    HeldRuntime runtime;
    std::optional<HeldRuntime> app;
};

Unpacked unpack_own_file() {
    const auto path = own_executable();
    try {
        const SingleFile file(path);
        const auto cache = cache_folder();
        return {unpacked_runtime(file, cache), unpacked_app(file, cache)};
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
        payload::HiddenArguments arguments(argc, argv);
        payload::make_writes_safe();
        const auto [runtime, app] = payload::unpack_own_file();
        unsetenv(app_variable); // An app's script may have started this program.
        if (app) setenv(app_variable, app->root.c_str(), 1);
        // Not a return: the runtime must stay held while exit handlers run from it.
        std::exit(payload::load_host({runtime.root})(argc, arguments.values()));
    } catch (const InputError& failure) {
        payload::report_failure(failure.what());
        return 2;
    } catch (const std::exception& failure) {
        payload::report_failure(failure.what());
        return 1;
    }
}
