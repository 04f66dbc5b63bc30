#include "app/supervisor/resuming/saved_run.hpp"

#include "core/error.hpp"

#include <nlohmann/json.hpp>
#include <zstd.h>

namespace kernhost {
namespace {

using Json = nlohmann::json;

constexpr int format_version = 1;

Json to_json(const SavedRun::Source& source) {
    Json json{{"name", source.name},
              {"contents", source.contents},
              {"frames_sent", source.frames_sent},
              {"states", Json::object()}};
    for (const auto& state : source.states) {
        json["states"][state.stage] = Json::binary({state.bytes.begin(), state.bytes.end()});
    }
    if (const auto& after = source.after) {
        json["after"] = {after->index, after->time, after->place.count, after->place.time,
                         after->place.met_damage};
    }
    return json;
}

SavedRun::Source source_from(const Json& json) {
    SavedRun::Source source{json.at("name"), json.at("contents"), json.at("frames_sent")};
    for (const auto& [stage, state] : json.at("states").items()) {
        const auto& bytes = state.get_binary();
        source.states.push_back({stage, {bytes.begin(), bytes.end()}});
    }
    if (const auto after = json.find("after"); after != json.end()) {
        source.after = {after->at(0), after->at(1), {after->at(2), after->at(3), after->at(4)}};
    }
    return source;
}

std::string compressed(std::string_view bytes) {
    const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> packer(ZSTD_createCCtx(),
                                                                      ZSTD_freeCCtx);
    ZSTD_CCtx_setParameter(packer.get(), ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(packer.get(), ZSTD_c_checksumFlag, 1);
    std::string packed(ZSTD_compressBound(bytes.size()), '\0');
    const auto size =
        ZSTD_compress2(packer.get(), packed.data(), packed.size(), bytes.data(), bytes.size());
    if (ZSTD_isError(size) != 0) throw Error("{}", std::string_view(ZSTD_getErrorName(size)));
    packed.resize(size);
    return packed;
}

/// Empty if it is damaged.
std::string decompressed(std::string_view packed) {
    constexpr std::size_t best_ratio = 1 << 16; // zstd does no better, even on zeros.
    const auto size = ZSTD_getFrameContentSize(packed.data(), packed.size());
    if (size / best_ratio > packed.size()) return {};
    std::string bytes(size, '\0');
    if (ZSTD_decompress(bytes.data(), size, packed.data(), packed.size()) != size) bytes.clear();
    return bytes;
}

} // namespace

std::string encode_saved_run(const SavedRun& run) {
    Json json{{"version", format_version},  {"command", run.command},
              {"files", run.files},         {"scripts", run.scripts},
              {"fell_back", run.fell_back}, {"sources", Json::array()}};
    for (const auto& source : run.sources) json["sources"].push_back(to_json(source));
    std::string bytes;
    Json::to_cbor(json, bytes);
    return compressed(bytes);
}

std::optional<SavedRun> decode_saved_run(std::string_view bytes, const fs::path& file) {
    try {
        const auto json = Json::from_cbor(decompressed(bytes));
        if (json.at("version") != format_version) {
            throw InputError("{}: this checkpoint is from a later release of kernhost; use that "
                             "release, or give --overwrite to start afresh",
                             file.string());
        }
        SavedRun run{json.at("command"), json.at("files"), json.at("scripts"),
                     json.at("fell_back")};
        for (const auto& source : json.at("sources")) run.sources.push_back(source_from(source));
        return run;
    } catch (const Json::exception&) {
        return std::nullopt;
    }
}

} // namespace kernhost
