// libFuzzer's entry points. usage: fuzz TARGET CORPUS_FOLDER [LIBFUZZER OPTION]...
// With a file in the folder's place it runs that one input, and with nothing it lists the targets.

#include "core/files.hpp"
#include "core/hash.hpp"
#include "targets.hpp"

#include <array>
#include <iostream>
#include <map>

namespace kernhost::fuzzing {
namespace {

// libFuzzer's callbacks carry no state.
FuzzTarget chosen;
[[gnu::used, gnu::section("__libfuzzer_extra_counters")]] std::array<std::uint8_t, 1 << 16> visits;

void choose(std::span<char*> words) {
    const std::map<std::string, FuzzTarget (*)()> targets{
        {"cache", cache_entries}, {"exif", pictures_exif}, {"metadata", model_metadata},
        {"onnx", onnx_models},    {"payload", payloads},   {"signatures", signatures},
        {"pipeline", pipelines},  {"uris", uris}};
    if (words.size() < 3 || !targets.contains(words[1])) {
        for (const auto& [name, make] : targets) std::cout << name << '\n';
        std::exit(words.size() == 1 ? 0 : 2);
    }
    chosen = targets.at(words[1])();
    if (!fs::is_directory(words[2])) return;
    for (const auto& seed : chosen.seeds) {
        write_file_atomically(fs::path(words[2]) / content_hash(seed), seed);
    }
}

} // namespace

void require(bool condition, const char* what) {
    if (!condition) throw std::logic_error(what);
}

} // namespace kernhost::fuzzing

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier): others fix the names.
extern "C" {

int LLVMFuzzerInitialize(int* count, char*** words) {
    kernhost::fuzzing::choose({*words, static_cast<std::size_t>(*count)});
    (*words)[1] = (*words)[0];
    ++*words;
    --*count;
    return 0;
}

int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
    kernhost::fuzzing::accepts([&] { kernhost::fuzzing::chosen.run({bytes, size}); });
    return 0;
}

/// GCC reports coverage only through this call, which libFuzzer no longer takes itself.
void __wrap___sanitizer_cov_trace_pc() {
    auto& visits = kernhost::fuzzing::visits;
    const auto place = reinterpret_cast<std::uintptr_t>(__builtin_return_address(0));
    ++visits[(place / 4) % visits.size()];
}
void __sanitizer_cov_trace_cmpf(float /*left*/, float /*right*/) {}
void __sanitizer_cov_trace_cmpd(double /*left*/, double /*right*/) {}
}
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)
