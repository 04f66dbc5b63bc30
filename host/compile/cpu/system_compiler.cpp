#include "compile/cpu/system_compiler.hpp"

#include "core/error.hpp"
#include "core/immovable.hpp"
#include "device/cpu/abi/module_abi.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

namespace kernhost::cpu {
namespace {

constexpr const char* override_variable = "KERNHOST_CXX";

std::string search_path() {
    const auto given = environment_variable("PATH");
    return (given ? *given + ":" : "") + "/usr/local/bin:/usr/bin:/bin";
}

bool is_program(const fs::path& path) {
    std::error_code unreachable;
    return fs::is_regular_file(path, unreachable) && access(path.c_str(), X_OK) == 0;
}

std::optional<fs::path> find_program(std::initializer_list<std::string> names) {
    for (const auto& folder : split(search_path(), ':')) {
        // A relative entry would run whatever lies in the current folder.
        if (!folder.starts_with('/')) continue;
        for (const auto& name : names) {
            if (auto path = fs::path(folder) / name; is_program(path)) return path;
        }
    }
    return std::nullopt;
}

fs::path find_compiler() {
    const auto chosen = environment_variable(override_variable);
    if (!chosen) {
        if (auto found = find_program({"c++", "g++", "clang++"})) return *found;
        throw Error("the cpu device needs a C++ compiler, and none of c++, g++ and clang++ was "
                    "found: install one (for example `sudo apt install g++`), or name it in {}",
                    std::string_view(override_variable));
    }
    if (chosen->find('/') == std::string::npos) {
        if (auto found = find_program({*chosen})) return *found;
    } else if (is_program(*chosen)) {
        return fs::absolute(*chosen);
    }
    throw Error("{} is '{}', which is not a program: set it to a C++ compiler, or unset it",
                std::string_view(override_variable), *chosen);
}

/// Ours, but with messages in English, as and ld within reach, and no stray include folders.
std::vector<std::string> environment_for(const fs::path& compiler, const fs::path& scratch) {
    constexpr auto replaced = std::to_array<std::string_view>(
        {"PATH", "LC_ALL", "TMPDIR", "CPATH", "CPLUS_INCLUDE_PATH", "LD_PRELOAD", "PWD"});
    std::vector<std::string> variables = {
        formatted("PATH={}:{}", compiler.parent_path().string(), search_path()), "LC_ALL=C",
        "TMPDIR=" + scratch.string(), std::string("PWD=") + kernhost_abi::compilation_folder};
    for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
        const std::string_view variable = *entry;
        if (std::ranges::count(replaced, variable.substr(0, variable.find('='))) == 0) {
            variables.emplace_back(variable);
        }
    }
    return variables;
}

std::vector<char*> null_terminated(std::vector<std::string>& words) {
    std::vector<char*> pointers(words.size() + 1, nullptr);
    std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
    return pointers;
}

/// Sends the child's output to a file, and frees it from the signals that this thread blocks.
class SpawnSettings : Immovable {
public:
    explicit SpawnSettings(const fs::path& log) {
        posix_spawn_file_actions_init(&files);
        posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
        posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log.c_str(),
                                         O_WRONLY | O_CREAT | O_TRUNC, S_IRUSR | S_IWUSR);
        posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);

        posix_spawnattr_init(&attributes);
        sigset_t signals{};
        sigemptyset(&signals);
        sigaddset(&signals, SIGXFSZ); // So that it names the file that `ulimit -f` cuts short.
        posix_spawnattr_setsigmask(&attributes, &signals);
        sigemptyset(&signals);
        sigaddset(&signals, SIGCHLD);
        posix_spawnattr_setsigdefault(&attributes, &signals);
        // In a group of its own, or a Ctrl-C would turn an orderly stop into a failed compilation.
        posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                                  POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_USEVFORK);
    }

    ~SpawnSettings() {
        posix_spawn_file_actions_destroy(&files);
        posix_spawnattr_destroy(&attributes);
    }

    posix_spawn_file_actions_t files{};
    posix_spawnattr_t attributes{};
};

} // namespace

SystemCompiler::SystemCompiler() : path_(find_compiler()) {}

std::string SystemCompiler::identity() const {
    std::error_code gone; // Running it will say so.
    return formatted("{} {} {}", fs::canonical(path_, gone).string(), fs::file_size(path_, gone),
                     fs::last_write_time(path_, gone).time_since_epoch().count());
}

CompilerRun SystemCompiler::run(std::vector<std::string> arguments, const fs::path& result) const {
    arguments.insert(arguments.begin(), {path_.string(), "-o", result.string()});
    auto environment = environment_for(path_, result.parent_path());
    const auto log = fs::path(result).replace_extension("log");
    const SpawnSettings settings(log);

    pid_t child = 0;
    if (const int failure =
            posix_spawn(&child, path_.c_str(), &settings.files, &settings.attributes,
                        null_terminated(arguments).data(), null_terminated(environment).data());
        failure != 0) {
        throw Error("cannot run the C++ compiler {}: {}", path_.string(), system_message(failure));
    }
    // In a program that ignores SIGCHLD no status comes back, and the result has to tell.
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    if (WIFSIGNALED(status)) {
        throw Error("the C++ compiler {} was ended by signal {}", path_.string(), WTERMSIG(status));
    }
    return {.succeeded = status == 0 && fs::exists(result), .output = read_file(log)};
}

} // namespace kernhost::cpu
