#include "payload/archive.hpp"

#include <zstd.h>

#include <algorithm>
#include <fstream>
#include <memory>
#include <thread>

namespace kernhost::payload {
namespace {

using Write = std::function<void(std::string_view)>;

constexpr std::size_t piece_size = std::size_t{1} << 20;

class Compressor {
public:
    Compressor(int level, std::uint64_t total_size, Write write) : write_(std::move(write)) {
        // The output is the same for any number of workers from one up.
        const auto workers = std::clamp(std::thread::hardware_concurrency(), 1U, 8U);
        ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_nbWorkers, static_cast<int>(workers));
        ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, level);
        ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_enableLongDistanceMatching, 1);
        ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1);
        ZSTD_CCtx_setPledgedSrcSize(context_.get(), total_size);
    }

    void add(std::string_view bytes) {
        ZSTD_inBuffer input{bytes.data(), bytes.size(), 0};
        while (input.pos < input.size) step(input, ZSTD_e_continue);
    }

    void finish() {
        ZSTD_inBuffer nothing{};
        while (step(nothing, ZSTD_e_end) > 0) {
        }
    }

private:
    std::size_t step(ZSTD_inBuffer& input, ZSTD_EndDirective directive) {
        ZSTD_outBuffer output{buffer_.data(), buffer_.size(), 0};
        const auto left = ZSTD_compressStream2(context_.get(), &output, &input, directive);
        if (ZSTD_isError(left) != 0) {
            throw Error("cannot compress: {}", std::string_view(ZSTD_getErrorName(left)));
        }
        write_({buffer_.data(), output.pos});
        return left;
    }

    std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context_{ZSTD_createCCtx(),
                                                                  &ZSTD_freeCCtx};
    std::vector<char> buffer_ = std::vector<char>(piece_size);
    Write write_;
};

struct Entry {
    fs::path file;
    std::string name;
    EntryHeader header;
};

std::vector<Entry> entries_under(const fs::path& folder) {
    std::vector<Entry> entries;
    for (const auto& found : fs::recursive_directory_iterator(folder)) {
        if (fs::is_directory(found.symlink_status())) continue;
        if (!found.is_regular_file()) throw Error("{} is not a plain file", found.path().string());
        if (entries.size() == max_entries) {
            throw InputError("a bundle holds at most {} files; keep large sets of data beside it",
                             max_entries);
        }
        const auto name = found.path().lexically_relative(folder).string();
        const auto may_run = found.status().permissions() & fs::perms::owner_exec;
        entries.push_back({found.path(),
                           name,
                           {found.file_size(), static_cast<std::uint32_t>(name.size()),
                            may_run != fs::perms::none ? 1U : 0U}});
    }
    std::ranges::sort(entries, {}, &Entry::file);
    return entries;
}

void add_entry(Compressor& compressor, const Entry& entry) {
    compressor.add({reinterpret_cast<const char*>(&entry.header), sizeof entry.header});
    compressor.add(entry.name);
    std::ifstream file(entry.file, std::ios::binary);
    std::string piece;
    for (auto left = entry.header.size; left > 0; left -= piece.size()) {
        piece.resize(std::min<std::uint64_t>(left, piece_size));
        if (!file.read(piece.data(), std::ssize(piece))) {
            throw Error("{}: cannot be read to its end", entry.file.string());
        }
        compressor.add(piece);
    }
}

} // namespace

void pack_folder(const fs::path& folder, int level, const Write& write) {
    const auto entries = entries_under(folder);
    std::uint64_t total_size = 0;
    for (const auto& entry : entries) {
        total_size += sizeof entry.header + entry.name.size() + entry.header.size;
    }
    Compressor compressor(level, total_size, write);
    for (const auto& entry : entries) add_entry(compressor, entry);
    compressor.finish();
}

std::string pack_folder(const fs::path& folder, int level) {
    std::string archive;
    pack_folder(folder, level, [&](std::string_view piece) { archive += piece; });
    return archive;
}

} // namespace kernhost::payload
