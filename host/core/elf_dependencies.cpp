#include "core/elf_dependencies.hpp"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstring>

namespace kernhost {
namespace {

/// Zeros where the file is too short.
template <class Value> Value read_at(const FileDescriptor& file, std::uint64_t offset) {
    Value value{};
    return pread(file.get(), &value, sizeof value, static_cast<off_t>(offset)) > 0 ? value
                                                                                   : Value{};
}

} // namespace

std::vector<std::string> needed_libraries(const fs::path& library) {
    const FileDescriptor file(open(library.c_str(), O_RDONLY | O_CLOEXEC));
    const auto header = read_at<Elf64_Ehdr>(file, 0);
    if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return {};
    const auto section = [&](std::uint64_t index) {
        return read_at<Elf64_Shdr>(file, header.e_shoff + index * sizeof(Elf64_Shdr));
    };

    std::vector<std::string> names;
    for (unsigned index = 0; index < header.e_shnum; ++index) {
        const auto dynamic = section(index);
        if (dynamic.sh_type != SHT_DYNAMIC) continue;
        const auto strings = section(dynamic.sh_link).sh_offset;
        for (std::uint64_t at = 0; at < dynamic.sh_size; at += sizeof(Elf64_Dyn)) {
            const auto entry = read_at<Elf64_Dyn>(file, dynamic.sh_offset + at);
            if (entry.d_tag == DT_NULL) break;
            if (entry.d_tag != DT_NEEDED) continue;
            const auto name = read_at<std::array<char, 256>>(file, strings + entry.d_un.d_val);
            names.emplace_back(name.data(), strnlen(name.data(), name.size()));
        }
    }
    return names;
}

} // namespace kernhost
