#include "device/cpu/elf_symbols.hpp"

#include "core/error.hpp"

#include <cstdlib>
#include <cxxabi.h>
#include <elf.h>
#include <memory>

namespace kernhost::cpu {
namespace {

[[noreturn]] void refuse() {
    throw Error("this is not a module for the cpu device; a cubin or PTX needs --device cuda");
}

std::string_view part_of(std::string_view bytes, std::uint64_t offset, std::uint64_t size) {
    if (offset > bytes.size() || size > bytes.size() - offset) refuse();
    return bytes.substr(offset, size);
}

template <class Record> std::vector<Record> records_in(std::string_view bytes) {
    std::vector<Record> records(bytes.size() / sizeof(Record));
    bytes.copy(reinterpret_cast<char*>(records.data()), records.size() * sizeof(Record));
    return records;
}

std::string name_at(std::string_view names, std::size_t offset) {
    if (offset >= names.size()) refuse();
    std::string name(names.substr(offset, names.find('\0', offset) - offset));
    if (!name.starts_with("_Z")) return name;
    const std::unique_ptr<char, void (*)(void*)> plain(
        abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
    return plain ? plain.get() : name;
}

ElfSymbol::Kind kind_of(const Elf64_Sym& symbol, const Elf64_Shdr& section) {
    const auto type = ELF64_ST_TYPE(symbol.st_info);
    if (type == STT_TLS) return ElfSymbol::Kind::thread_variable;
    const bool writable = (section.sh_flags & SHF_WRITE) != 0;
    return type == STT_OBJECT && writable ? ElfSymbol::Kind::variable : ElfSymbol::Kind::other;
}

} // namespace

std::vector<ElfSymbol> symbols_of(std::string_view image) {
    const auto header = records_in<Elf64_Ehdr>(part_of(image, 0, sizeof(Elf64_Ehdr))).front();
    if (!image.starts_with(ELFMAG) || header.e_type != ET_DYN) refuse();
    const auto sections =
        records_in<Elf64_Shdr>(part_of(image, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)));
    const auto contents = [&](const Elf64_Shdr& section) {
        return part_of(image, section.sh_offset, section.sh_size);
    };

    std::vector<ElfSymbol> symbols;
    for (const auto& table : sections) {
        if (table.sh_type != SHT_SYMTAB || table.sh_link >= sections.size()) continue;
        const auto names = contents(sections[table.sh_link]);
        for (const auto& symbol : records_in<Elf64_Sym>(contents(table))) {
            if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx >= sections.size()) continue;
            symbols.push_back({.name = name_at(names, symbol.st_name),
                               .kind = kind_of(symbol, sections[symbol.st_shndx]),
                               .offset = symbol.st_value,
                               .size = symbol.st_size});
        }
    }
    return symbols;
}

} // namespace kernhost::cpu
