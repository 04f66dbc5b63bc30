#pragma once

#include "execution/context.hpp"

#include <dlpack/dlpack.h>

#include <algorithm>
#include <array>
#include <bit>

namespace kernhost::python {

template <class Managed>
constexpr const char* capsule_name =
    std::is_same_v<Managed, DLManagedTensor> ? "dltensor" : "dltensor_versioned";
template <class Managed>
constexpr const char* used_capsule_name =
    std::is_same_v<Managed, DLManagedTensor> ? "used_dltensor" : "used_dltensor_versioned";

using KindCode = std::pair<char, std::uint8_t>;
constexpr std::array<KindCode, 5> dlpack_codes{
    {{'i', kDLInt}, {'u', kDLUInt}, {'f', kDLFloat}, {'c', kDLComplex}, {'b', kDLBool}}};

inline DLDataType to_dlpack(DType dtype) {
    return {std::ranges::find(dlpack_codes, dtype.kind, &KindCode::first)->second,
            static_cast<std::uint8_t>(dtype.size * 8), 1};
}

/// Empty for a type that NumPy lacks, such as bfloat16.
inline std::optional<DType> from_dlpack(DLDataType type) {
    const auto* found = std::ranges::find(dlpack_codes, type.code, &KindCode::second);
    if (found == dlpack_codes.end() || type.lanes != 1 || !std::has_single_bit(type.bits)) {
        return std::nullopt;
    }
    const char kind = found->first;
    const int least = kind == 'c' ? 64 : kind == 'f' ? 16 : 8;
    const int most = kind == 'c' ? 128 : kind == 'b' ? 8 : 64;
    if (type.bits < least || type.bits > most) return std::nullopt;
    return DType{kind, type.bits / 8U};
}

inline DLDevice dlpack_device_of(const Context& context) {
    return {context.on_gpu() ? kDLCUDA : kDLCPU, context.device().info().ordinal};
}

} // namespace kernhost::python
