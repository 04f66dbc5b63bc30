#include "payload/archive.hpp"

#include <zstd.h>

#include <algorithm>
#include <memory>
#include <thread>

namespace kernhost::payload {
namespace {

std::string compressed(std::string_view bytes, int level) {
    const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                       &ZSTD_freeCCtx);
    // The output is the same for any number of workers from one up.
    const auto workers = std::clamp(std::thread::hardware_concurrency(), 1U, 8U);
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_nbWorkers, static_cast<int>(workers));
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, level);
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_enableLongDistanceMatching, 1);
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
    std::string result(ZSTD_compressBound(bytes.size()), '\0');
    const auto size =
        ZSTD_compress2(context.get(), result.data(), result.size(), bytes.data(), bytes.size());
    if (ZSTD_isError(size) != 0) {
        throw Error("cannot compress: {}", std::string_view(ZSTD_getErrorName(size)));
    }
    result.resize(size);
    return result;
}

} // namespace

std::string pack_folder(const fs::path& folder, int level) {
    std::vector<fs::path> files;
    for (const auto& entry : fs::recursive_directory_iterator(folder)) {
        if (fs::is_directory(entry.symlink_status())) continue;
        if (!entry.is_regular_file()) throw Error("{} is not a plain file", entry.path().string());
        files.push_back(entry.path());
    }
    std::ranges::sort(files);
    std::string entries;
    for (const auto& file : files) {
        const auto name = file.lexically_relative(folder).string();
        const auto bytes = read_file(file);
        const auto may_run = fs::status(file).permissions() & fs::perms::owner_exec;
        const EntryHeader header{bytes.size(), static_cast<std::uint32_t>(name.size()),
                                 may_run != fs::perms::none ? 1U : 0U};
        entries.append(reinterpret_cast<const char*>(&header), sizeof header);
        entries += name;
        entries += bytes;
    }
    return compressed(entries, level);
}

} // namespace kernhost::payload
