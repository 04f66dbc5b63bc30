#include "compile/parameter_types.hpp"

#include "core/text.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>

namespace kernhost {
namespace {

constexpr auto npos = std::string_view::npos;

struct NumberType {
    std::string_view name;
    /// What the names of its vector types start with.
    std::string_view vector_stem;
    char kind;
    std::size_t size;
};

constexpr auto number_types = std::to_array<NumberType>({
    {"bool", "", 'b', 1},
    {"char", "", 'i', 1},
    {"signed char", "char", 'i', 1},
    {"unsigned char", "uchar", 'u', 1},
    {"short", "short", 'i', 2},
    {"unsigned short", "ushort", 'u', 2},
    {"int", "int", 'i', 4},
    {"unsigned int", "uint", 'u', 4},
    {"long", "long", 'i', 8},
    {"unsigned long", "ulong", 'u', 8},
    {"long long", "longlong", 'i', 8},
    {"unsigned long long", "ulonglong", 'u', 8},
    {"__half", "__half", 'f', 2},
    {"_Float16", "", 'f', 2},
    {"float", "float", 'f', 4},
    {"double", "double", 'f', 8},
});

std::optional<DType> scalar_dtype(std::string_view type) {
    const auto* found = std::ranges::find(number_types, type, &NumberType::name);
    if (found != number_types.end()) return DType{.kind = found->kind, .size = found->size};
    const auto outer = type.substr(0, type.find('<'));
    if (outer == "complex" || outer.ends_with("::complex")) {
        if (type.substr(outer.size()) == "<float>") return DType{.kind = 'c', .size = 8};
        if (type.substr(outer.size()) == "<double>") return DType{.kind = 'c', .size = 16};
    }
    return std::nullopt;
}

std::optional<DType> vector_element(std::string_view type) {
    if (type == "dim3") type = "uint3";
    // CUDA 13 names the alignment of its widest vectors, as in double4_32a.
    if (type.ends_with("_16a") || type.ends_with("_32a")) type.remove_suffix(4);
    if (type.size() < 2 || type.back() < '1' || type.back() > '4') return std::nullopt;
    type.remove_suffix(1);
    const auto* found = std::ranges::find(number_types, type, &NumberType::vector_stem);
    if (found == number_types.end()) return std::nullopt;
    return DType{.kind = found->kind, .size = found->size};
}

/// The last `wanted` that no brackets enclose.
std::size_t last_outside_brackets(std::string_view text, char wanted) {
    int depth = 0;
    for (auto at = text.size(); at-- > 0;) {
        const char c = text[at];
        if (c == '(' || c == '<' || c == '[') --depth;
        if (c == wanted && depth == 0) return at;
        if (c == ')' || c == '>' || c == ']') ++depth;
    }
    return npos;
}

/// Takes the qualifiers off the end of a type and returns them as a prefix: "const ".
std::string take_qualifiers(std::string_view& type) {
    std::string prefix;
    while (type.ends_with(" const") || type.ends_with(" volatile") || type.ends_with(" restrict")) {
        const auto space = type.rfind(' ');
        if (!type.ends_with(" restrict"))
            prefix.insert(0, std::string(type.substr(space + 1)) + ' ');
        type = type.substr(0, space);
    }
    return prefix;
}

/// The demangler writes "float const*" where people write "const float*".
std::string as_written(std::string_view type) {
    const auto qualifiers = take_qualifiers(type);
    if (!type.ends_with('*')) return qualifiers + std::string(type);
    const auto pointer = as_written(type.substr(0, type.size() - 1)) + '*';
    return qualifiers.empty() ? pointer : pointer + ' ' + std::string(trimmed(qualifiers));
}

std::string without_unnamed_namespaces(std::string_view text) {
    constexpr std::string_view unnamed = "(anonymous namespace)::";
    std::string result(text);
    for (auto at = result.find(unnamed); at != npos; at = result.find(unnamed, at)) {
        result.erase(at, unnamed.size());
    }
    return result;
}

Parameter parameter_of(std::string_view type) {
    take_qualifiers(type);
    Parameter parameter{.type = as_written(type)};
    const auto declarator = type.ends_with(']') || type.ends_with(')') ? type.find(" (*") : npos;
    if (type.ends_with('*') || declarator != npos) {
        parameter.kind = Parameter::Kind::pointer;
        if (type.ends_with(')')) return parameter; // It points to a function.
        auto pointee = type.substr(0, std::min(declarator, type.size() - 1));
        parameter.points_to_const = take_qualifiers(pointee).find("const") != npos;
        parameter.dtype = scalar_dtype(pointee);
        if (!parameter.dtype) parameter.dtype = vector_element(pointee);
    } else if (const auto scalar = scalar_dtype(type)) {
        parameter.kind = Parameter::Kind::scalar;
        parameter.dtype = scalar;
    } else if (const auto element = vector_element(type)) {
        parameter.kind = Parameter::Kind::vector;
        parameter.dtype = element;
    }
    return parameter;
}

} // namespace

std::vector<Parameter> parameters_of(std::string_view demangled_function) {
    const auto function = without_unnamed_namespaces(demangled_function);
    const auto open = last_outside_brackets(function, '(');
    if (open == npos) return {};
    auto list = std::string_view(function).substr(open + 1, function.rfind(')') - open - 1);
    std::vector<Parameter> parameters;
    while (!list.empty() && list != "void") {
        const auto comma = last_outside_brackets(list, ',');
        const auto type = trimmed(list.substr(comma == npos ? 0 : comma + 1));
        if (!type.empty()) parameters.push_back(parameter_of(type));
        list = list.substr(0, comma == npos ? 0 : comma);
    }
    std::ranges::reverse(parameters);
    return parameters;
}

std::string function_name_of(std::string_view demangled_function) {
    auto name = without_unnamed_namespaces(demangled_function);
    name.resize(std::min(last_outside_brackets(name, '('), name.size()));
    // Only a template's symbol holds its return type.
    const auto space = last_outside_brackets(name, ' ');
    return space == npos ? name : name.substr(space + 1);
}

std::string demangled(const std::string& symbol) {
    // Without this test a kernel named "f" would be read as the type float.
    if (!symbol.starts_with("_Z")) return symbol;
    const std::unique_ptr<char, decltype(&std::free)> text(
        abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), &std::free);
    return text ? text.get() : symbol;
}

} // namespace kernhost
