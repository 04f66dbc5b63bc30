#include "core/elf_file.hpp"

#include <cxxabi.h>
#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

namespace kernhost {
namespace {

/// The result is cut short, or empty, where the range goes past the end of `bytes`.
std::string_view part_of(std::string_view bytes, std::size_t offset, std::size_t size) {
    return bytes.substr(std::min(offset, bytes.size()), size);
}

template <class Record> std::vector<Record> records_in(std::string_view bytes) {
    std::vector<Record> records(bytes.size() / sizeof(Record));
    bytes.copy(reinterpret_cast<char*>(records.data()), records.size() * sizeof(Record));
    return records;
}

std::string name_at(std::string_view names, std::size_t offset) {
    const auto rest = part_of(names, offset, names.size());
    return std::string(rest.substr(0, rest.find('\0')));
}

struct Section {
    Elf64_Shdr header;
    std::string_view contents;
    /// The string table that the section's records point into.
    std::string_view names;
};

/// The list is empty unless `image` is a whole shared object.
std::vector<Section> sections_of(std::string_view image) {
    if (!image.starts_with(ELFMAG) || image.size() < sizeof(Elf64_Ehdr)) return {};
    const auto file = records_in<Elf64_Ehdr>(image.substr(0, sizeof(Elf64_Ehdr))).front();
    const auto headers =
        records_in<Elf64_Shdr>(part_of(image, file.e_shoff, file.e_shnum * sizeof(Elf64_Shdr)));
    if (file.e_type != ET_DYN || headers.size() != file.e_shnum) return {};
    const auto contents = [&](const Elf64_Shdr& header) {
        return part_of(image, header.sh_offset, header.sh_size);
    };
    std::vector<Section> sections;
    for (const auto& header : headers) {
        if (header.sh_link >= headers.size()) return {};
        if (header.sh_type != SHT_NOBITS && contents(header).size() != header.sh_size) return {};
        sections.push_back({header, contents(header), contents(headers[header.sh_link])});
    }
    return sections;
}

/// The section is empty if the object has none of that type.
Section section_of_type(const std::vector<Section>& sections, Elf64_Word type) {
    const auto found = std::ranges::find_if(
        sections, [&](const Section& section) { return section.header.sh_type == type; });
    return found == sections.end() ? Section{} : *found;
}

std::string demangled(const std::string& name) {
    if (!name.starts_with("_Z")) return name;
    const std::unique_ptr<char, void (*)(void*)> plain(
        abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
    return plain ? plain.get() : name;
}

ElfSymbol::Kind kind_of(const Elf64_Sym& symbol, const Section& home) {
    const auto type = ELF64_ST_TYPE(symbol.st_info);
    if (type == STT_TLS) return ElfSymbol::Kind::thread_variable;
    const bool writable = (home.header.sh_flags & SHF_WRITE) != 0;
    return type == STT_OBJECT && writable ? ElfSymbol::Kind::variable : ElfSymbol::Kind::other;
}

} // namespace

bool is_shared_object(std::string_view image) { return !sections_of(image).empty(); }

std::vector<ElfSymbol> symbols_of(std::string_view image) {
    const auto sections = sections_of(image);
    const auto table = section_of_type(sections, SHT_SYMTAB);
    std::vector<ElfSymbol> symbols;
    for (const auto& symbol : records_in<Elf64_Sym>(table.contents)) {
        if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx >= sections.size()) continue;
        symbols.push_back({.name = demangled(name_at(table.names, symbol.st_name)),
                           .kind = kind_of(symbol, sections[symbol.st_shndx]),
                           .offset = symbol.st_value,
                           .size = symbol.st_size});
    }
    return symbols;
}

std::vector<std::string> needed_libraries(const fs::path& file) {
    // NVIDIA's libraries have hundreds of megabytes, so the file is mapped rather than read.
    const FileDescriptor opened(open(file.c_str(), O_RDONLY | O_CLOEXEC));
    std::error_code missing;
    const auto size = fs::file_size(file, missing);
    void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, opened.get(), 0);
    if (start == MAP_FAILED) return {};
    const std::shared_ptr<void> mapping(start, [size](void* address) { munmap(address, size); });

    const std::string_view image(static_cast<const char*>(start), size);
    const auto dynamic = section_of_type(sections_of(image), SHT_DYNAMIC);
    std::vector<std::string> names;
    for (const auto& entry : records_in<Elf64_Dyn>(dynamic.contents)) {
        if (entry.d_tag == DT_NULL) break;
        if (entry.d_tag == DT_NEEDED) names.push_back(name_at(dynamic.names, entry.d_un.d_val));
    }
    return names;
}

void forget_symbol_versions(std::string& image) {
    const auto dynamic = section_of_type(sections_of(image), SHT_DYNAMIC);
    auto entries = records_in<Elf64_Dyn>(dynamic.contents);
    const auto dropped = std::ranges::remove_if(entries, [](const Elf64_Dyn& entry) {
        return entry.d_tag == DT_VERSYM || entry.d_tag == DT_VERNEED ||
               entry.d_tag == DT_VERNEEDNUM;
    });
    std::ranges::fill(dropped, Elf64_Dyn{}); // An entry of zeros ends the list.
    const auto bytes = entries.size() * sizeof(Elf64_Dyn);
    image.replace(dynamic.header.sh_offset, bytes, reinterpret_cast<char*>(entries.data()), bytes);
}

} // namespace kernhost
