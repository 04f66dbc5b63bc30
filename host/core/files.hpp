#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace kernhost {

namespace fs = std::filesystem;

class FileDescriptor {
public:
    FileDescriptor() = default;
    explicit FileDescriptor(int number) : number_(number) {}
    FileDescriptor(FileDescriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
    FileDescriptor& operator=(FileDescriptor other) noexcept {
        std::swap(number_, other.number_);
        return *this;
    }
    ~FileDescriptor();

    [[nodiscard]] int get() const { return number_; }
    explicit operator bool() const { return number_ >= 0; }

private:
    int number_ = -1;
};

/// Throws InputError naming the file and the cause.
std::string read_file(const fs::path& path);

/// Writes everything, or throws Error naming `name`.
void write_all(int descriptor, std::string_view bytes, std::string_view name);

/// What a file must survive whole.
enum class Durability : std::uint8_t { crash, power_cut };

/// Readers see the old file or the whole new one, never a part. Throws Error.
void write_file_atomically(const fs::path& path, std::string_view bytes,
                           Durability durability = Durability::crash);

/// The paths that match a shell pattern, in natural order.
std::vector<fs::path> glob_paths(const std::string& pattern);

/// Empty when the variable is unset or empty.
std::optional<std::string> environment_variable(const char* name);

} // namespace kernhost
