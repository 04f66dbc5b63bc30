// bundled/bin/python3, which is sys.executable: `kernhost python` from the runtime round it.

#include "core/app_layout.hpp"
#include "payload/host_loader.hpp"
#include "payload/process_start.hpp"
#include "payload/runtime_store.hpp"

int main(int argc, char** argv) {
    using namespace kernhost;
    try {
        payload::make_writes_safe();
        const auto root = payload::own_executable().parent_path().parent_path().parent_path();
        // This process may outlive the one that started it.
        const auto held = payload::hold_runtime(root);
        const auto app = running_app();
        const auto held_app = app ? payload::hold_runtime(app->root) : std::nullopt;
        std::string command = "python";
        std::vector arguments(argv, argv + argc + 1);
        arguments.insert(arguments.begin() + 1, command.data());
        std::exit(payload::load_host({root})(argc + 1, arguments.data()));
    } catch (const std::exception& failure) {
        payload::report_failure(failure.what());
        return 1;
    }
}
