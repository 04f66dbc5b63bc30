#include "outputs/earlier/seal.hpp"

#include "core/hash.hpp"

#include <sys/xattr.h>

#include <array>
#include <fstream>

namespace kernhost {
namespace {

constexpr const char* attribute = "user.kernhost";

std::string seal_for(const fs::path& file) {
    constexpr std::streamsize part_bytes = 64 << 10;
    std::ifstream stream(file, std::ios::binary);
    std::string part(part_bytes, '\0');
    Hasher hasher;
    while (stream.read(part.data(), part_bytes).gcount() > 0) {
        hasher.add(std::string_view(part).substr(0, stream.gcount()));
    }
    return "1 " + hasher.hex();
}

} // namespace

void seal(const fs::path& file) {
    const auto value = seal_for(file);
    setxattr(file.c_str(), attribute, value.data(), value.size(), 0);
}

void remove_seal(const fs::path& file) { removexattr(file.c_str(), attribute); }

bool has_broken_seal(const fs::path& file) {
    std::array<char, 256> value{};
    const auto size = getxattr(file.c_str(), attribute, value.data(), value.size());
    return size > 0 && std::string_view(value.data(), size) != seal_for(file);
}

} // namespace kernhost
