#pragma once

#include "device/dtype.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace kernhost {

/// A kernel parameter as the compiler saw it, with typedefs and macros resolved.
struct Parameter {
    enum class Kind : std::uint8_t {
        scalar,  ///< A number, bool or half.
        pointer, ///< Any pointer.
        vector,  ///< One of CUDA's vector types, such as float4, by value.
        other,   ///< A struct or enum by value, or a type that could not be learnt.
    };

    /// Empty when the source gives none, or hides it in a macro.
    std::string name;
    /// As a user would write it: "const float*", "unsigned int", "kh::Image".
    std::string type;
    Kind kind = Kind::other;
    /// The scalar's type, a vector's element, or what a pointer points to (the element, for a
    /// pointer to vectors). Empty for void, structs and pointers to pointers.
    std::optional<DType> dtype;
    bool points_to_const = false;
    std::size_t size = 0;
    /// The place in Launch::arguments.
    std::size_t offset = 0;
};

struct KernelSignature {
    /// As in the source, with namespaces and template arguments: "brighten", "ns::fill<float>".
    std::string name;
    /// For Module::kernel.
    std::string symbol;
    std::vector<Parameter> parameters;
    /// It calls kh::start_early(), and was compiled for a GPU on which that does something.
    bool starts_early = false;
    /// Its module is known to have no `__device__` or `__constant__` variable, and to call nothing
    /// outside itself, such as printf or malloc.
    bool has_no_globals = false;

    [[nodiscard]] std::size_t argument_bytes() const {
        return parameters.empty() ? 0 : parameters.back().offset + parameters.back().size;
    }
};

} // namespace kernhost
