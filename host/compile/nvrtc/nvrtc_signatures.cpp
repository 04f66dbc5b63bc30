#include "compile/nvrtc/nvrtc_signatures.hpp"

#include "compile/kernel_scan.hpp"
#include "compile/nvrtc/ptx_entries.hpp"
#include "compile/parameter_types.hpp"
#include "core/log.hpp"

#include <algorithm>

namespace kernhost {
namespace {

// An instance's symbol spells out its argument, here the type of a user's kernel. The name is a
// reserved one because the user's macros reach this text.
constexpr std::string_view probe_definition =
    "\ntemplate <class> __global__ void __kernhost_probe() {}\n";

constexpr auto npos = std::string_view::npos;

using Definitions = std::vector<KernelDefinition>;

Definitions definitions_in(const TranslationUnit& unit) {
    auto definitions = scan_kernels(unit.text);
    for (const auto& [name, text] : unit.headers) {
        std::ranges::move(scan_kernels(text), std::back_inserter(definitions));
    }
    return definitions;
}

/// The symbol of an extern "C" kernel leaves out its namespaces.
std::string name_of(const std::string& symbol, const Definitions& definitions) {
    if (symbol.starts_with("_Z")) return function_name_of(demangled(symbol));
    if (std::ranges::count(definitions, symbol, &KernelDefinition::name) > 0) return symbol;
    const auto scoped = std::ranges::find_if(definitions, [&](const KernelDefinition& definition) {
        return definition.name.ends_with("::" + symbol);
    });
    return scoped != definitions.end() ? scoped->name : symbol;
}

bool set_types(KernelSignature& kernel, std::vector<Parameter> typed) {
    if (typed.size() != kernel.parameters.size()) return false;
    for (std::size_t i = 0; i < typed.size(); ++i) {
        typed[i].size = kernel.parameters[i].size;
        typed[i].offset = kernel.parameters[i].offset;
    }
    kernel.parameters = std::move(typed);
    return true;
}

/// A template's symbol holds its parameters as declared, so "Traits<float>::type" is unresolved.
bool may_be_dependent(const Parameter& parameter, std::string_view template_arguments) {
    const std::string_view type = parameter.type;
    if (type.find('<') != npos || type.find("decltype") != npos) return true;
    const auto scope = type.substr(0, type.find("::"));
    return scope != type && template_arguments.find(scope.substr(scope.rfind(' ') + 1)) != npos;
}

bool typed_by_symbol(KernelSignature& kernel) {
    if (!set_types(kernel, parameters_of(demangled(kernel.symbol)))) return false;
    const auto open = kernel.name.find('<');
    return open == npos || std::ranges::none_of(kernel.parameters, [&](const Parameter& parameter) {
               return may_be_dependent(parameter, kernel.name.substr(open));
           });
}

bool typed_by_probe(std::span<KernelSignature* const> kernels, const ProbeCompiler& probe) {
    std::vector<std::string> names;
    names.reserve(kernels.size());
    for (const auto* kernel : kernels) {
        names.push_back(formatted("__kernhost_probe<decltype({})>", kernel->name));
    }
    const auto output = probe(probe_definition, std::move(names));
    if (!output.succeeded) {
        log::debug("the types of a kernel's parameters could not be learnt:\n{}", output.log);
        return false;
    }
    for (std::size_t i = 0; i < kernels.size(); ++i) {
        const auto instance = function_name_of(demangled(output.symbols[i]));
        const auto open = instance.find('<') + 1;
        set_types(*kernels[i], parameters_of(instance.substr(open, instance.rfind('>') - open)));
    }
    return true;
}

/// Overloads and #if branches may define a name twice. A wrong parameter name is worse than none,
/// so only those they agree on are kept.
void set_parameter_names(KernelSignature& kernel, const Definitions& definitions) {
    const auto name = kernel.name.substr(0, kernel.name.find('<'));
    bool is_first = true;
    for (const auto& definition : definitions) {
        const auto& names = definition.parameter_names;
        if (definition.name != name || names.size() != kernel.parameters.size()) continue;
        for (std::size_t i = 0; i < names.size(); ++i) {
            auto& kept = kernel.parameters[i].name;
            kept = is_first || kept == names[i] ? names[i] : "";
        }
        is_first = false;
    }
}

/// A requested instance goes by the spelling of each request, since that is what will be asked for.
void add_under_requested_names(KernelSignature kernel, const TranslationUnit& unit,
                               const NvrtcOutput& built, std::vector<KernelSignature>& kernels) {
    const auto count_before = kernels.size();
    for (std::size_t i = 0; i < unit.instances.size(); ++i) {
        if (built.symbols[i] != kernel.symbol) continue;
        if (std::ranges::count(std::span(unit.instances).first(i), unit.instances[i]) > 0) continue;
        kernels.push_back(kernel);
        kernels.back().name = unit.instances[i];
    }
    if (kernels.size() == count_before) kernels.push_back(std::move(kernel));
}

} // namespace

std::vector<KernelSignature> nvrtc_signatures(const TranslationUnit& unit, const NvrtcOutput& built,
                                              const ProbeCompiler& probe) {
    const auto definitions = definitions_in(unit);
    auto entries = ptx_entries(built.ptx);
    std::vector<KernelSignature*> untyped;
    for (auto& kernel : entries) {
        kernel.name = name_of(kernel.symbol, definitions);
        if (!typed_by_symbol(kernel)) untyped.push_back(&kernel);
    }
    // One kernel that cannot be named fails the whole probe; the others then get their own.
    if (!untyped.empty() && !typed_by_probe(untyped, probe) && untyped.size() > 1) {
        for (auto* const& kernel : untyped) typed_by_probe({&kernel, 1}, probe);
    }

    std::vector<KernelSignature> kernels;
    for (auto& kernel : entries) {
        set_parameter_names(kernel, definitions);
        add_under_requested_names(std::move(kernel), unit, built, kernels);
    }
    return kernels;
}

} // namespace kernhost
