#include "compile/cpu/kernel_table.hpp"

#include "compile/cpu/diagnostics.hpp"
#include "compile/parameter_types.hpp"
#include "compile/source_origin.hpp"
#include "core/text.hpp"
#include "device/cpu/abi/module_abi.hpp"

#include <algorithm>
#include <sstream>

namespace kernhost::cpu {
namespace {

std::string string_literal(std::string_view text) { return formatted("R\"name({})name\"", text); }

} // namespace

KernelTable::KernelTable(std::string_view preprocessed, std::span<const std::string> instances) {
    const auto definitions = scan_kernels(preprocessed);
    for (const auto& definition : definitions) {
        if (definition.is_template) continue;
        if (std::ranges::count(definitions, definition.name, &KernelDefinition::name) == 1) {
            kernels_.push_back(definition);
        } else if (std::ranges::count(overloaded_, definition.name) == 0) {
            overloaded_.push_back(definition.name);
        }
    }
    for (const auto& instance : instances) {
        if (std::ranges::count(kernels_, instance, &KernelDefinition::name) > 0) continue;
        const auto name = trimmed(std::string_view(instance).substr(0, instance.find('<')));
        const auto found = std::ranges::find(definitions, name, &KernelDefinition::name);
        kernels_.push_back(found != definitions.end() ? *found : KernelDefinition{});
        kernels_.back().name = instance;
    }
}

std::string KernelTable::code() const {
    std::string code = formatted("\nextern \"C\" __attribute__((visibility(\"default\"))) const "
                                 "::kernhost_abi::KernelEntry* {}() {{\n"
                                 "static ::kernhost_abi::KernelEntry __kernhost_table[{}];\n",
                                 std::string_view(kernhost_abi::entry_point), kernels_.size() + 1);
    for (std::size_t number = 0; number < kernels_.size(); ++number) {
        const auto& name = kernels_[number].name;
        // Preprocessed text spells #line without the word.
        const SourceOrigin origin{.file = std::string(generated_file_prefix) + name};
        code += "#" + origin.line_directive().substr(std::string_view("#line").size());
        code += formatted("__kernhost_table[{0}] = decltype(::__kernhost::signature_of(&{1}))"
                          "::entry<{0}, &{1} >({2});\n",
                          number, name, string_literal(name));
    }
    return code + "return __kernhost_table;\n}\n";
}

std::vector<KernelSignature> KernelTable::signatures(std::span<const ElfSymbol> symbols) const {
    std::vector<KernelSignature> signatures;
    signatures.reserve(kernels_.size());
    for (const auto& kernel : kernels_) {
        signatures.push_back({.name = kernel.name, .symbol = kernel.name});
    }

    // As in "__kernhost::Parameter<0, 8, 4, int>::of(int)": kernel, offset, size and type.
    constexpr std::string_view prefix = "__kernhost::Parameter<";
    for (const auto& symbol : symbols) {
        if (!symbol.name.starts_with(prefix) || !symbol.name.ends_with(')')) continue;
        auto parameter = parameters_of(symbol.name).at(0);
        std::istringstream numbers(symbol.name.substr(prefix.size()));
        std::size_t number = 0;
        char comma = 0;
        numbers >> number >> comma >> parameter.offset >> comma >> parameter.size;
        signatures.at(number).parameters.push_back(std::move(parameter));
    }

    for (std::size_t number = 0; number < kernels_.size(); ++number) {
        auto& parameters = signatures[number].parameters;
        std::ranges::sort(parameters, {}, &Parameter::offset);
        const auto& names = kernels_[number].parameter_names;
        if (names.size() != parameters.size()) continue; // A parameter pack.
        for (std::size_t i = 0; i < names.size(); ++i) parameters[i].name = names[i];
    }
    return signatures;
}

} // namespace kernhost::cpu
