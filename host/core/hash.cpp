#include "core/hash.hpp"

#include "core/text.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace kernhost {

std::string content_hash(std::string_view bytes) {
    const auto hash = XXH3_128bits(bytes.data(), bytes.size());
    return formatted("{:016x}{:016x}", hash.high64, hash.low64);
}

} // namespace kernhost
