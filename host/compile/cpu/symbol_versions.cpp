#include "compile/cpu/symbol_versions.hpp"

#include <elf.h>

namespace kernhost::cpu {
namespace {

template <class Record> Record record_at(const std::string& image, std::size_t offset) {
    Record record{};
    image.copy(reinterpret_cast<char*>(&record), sizeof record, offset);
    return record;
}

} // namespace

void forget_symbol_versions(std::string& image) {
    const auto header = record_at<Elf64_Ehdr>(image, 0);
    for (std::size_t index = 0; index < header.e_phnum; ++index) {
        const auto segment =
            record_at<Elf64_Phdr>(image, header.e_phoff + (index * sizeof(Elf64_Phdr)));
        if (segment.p_type != PT_DYNAMIC) continue;
        std::string kept;
        for (std::size_t at = 0; at < segment.p_filesz; at += sizeof(Elf64_Dyn)) {
            const auto tag = record_at<Elf64_Dyn>(image, segment.p_offset + at).d_tag;
            if (tag == DT_VERSYM || tag == DT_VERNEED || tag == DT_VERNEEDNUM) continue;
            kept.append(image, segment.p_offset + at, sizeof(Elf64_Dyn));
        }
        kept.resize(segment.p_filesz); // Zeros are the end mark.
        image.replace(segment.p_offset, kept.size(), kept);
    }
}

} // namespace kernhost::cpu
