#include "compile/nvrtc/ptx_entries.hpp"

#include "core/text.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>

namespace kernhost {
namespace {

constexpr auto npos = std::string_view::npos;

/// The number right after `marker`, or 0.
std::size_t number_after(std::string_view text, std::string_view marker) {
    const auto at = text.find(marker);
    std::size_t number = 0;
    if (at != npos) {
        const auto digits = text.substr(at + marker.size());
        std::from_chars(digits.data(), digits.data() + digits.size(), number);
    }
    return number;
}

/// Reads ".param .u32 n", ".param .align 8 .b8 s[24]" or ".param .u64 .ptr .align 1 p".
Parameter parameter_after(std::size_t end, std::string_view declaration) {
    // What follows .ptr describes the memory pointed to.
    declaration = declaration.substr(0, declaration.find(".ptr"));
    std::size_t element = 1;
    for (const auto* type : {" .b", " .u", " .s", " .f"}) {
        element = std::max(element, number_after(declaration, type) / 8);
    }
    const auto alignment = std::max(element, number_after(declaration, ".align "));
    return {.size = element * std::max<std::size_t>(1, number_after(declaration, "[")),
            .offset = (end + alignment - 1) / alignment * alignment};
}

/// `body` starts at a kernel's opening brace. Its closing one is the first to begin a line.
bool starts_early(std::string_view body) {
    return body.substr(0, body.find("\n}")).find("// kh::start_early") != npos;
}

/// The compiler's own constants: the tables of the maths library, the first values of local
/// arrays, and string literals. Nothing can write to them.
bool is_compilers_constant(std::string_view name) {
    return name.starts_with("__cudart_") || name.starts_with("__const_") ||
           name.starts_with("$str");
}

std::size_t count_of_name(std::string_view ptx, std::string_view name) {
    const auto continues_name = [&](std::size_t at) {
        return at < ptx.size() && (std::isalnum(static_cast<unsigned char>(ptx[at])) != 0 ||
                                   ptx[at] == '_' || ptx[at] == '$');
    };
    std::size_t count = 0;
    for (auto at = ptx.find(name); at != npos; at = ptx.find(name, at + 1)) {
        if (!continues_name(at - 1) && !continues_name(at + name.size())) ++count;
    }
    return count;
}

/// Whether `line` declares something outside the module, or a variable that the module uses.
/// NVRTC also declares constexpr variables, whose uses it has all replaced by their values.
bool declares_used_global(std::string_view line, std::string_view ptx) {
    line = trimmed(line);
    const bool is_external = line.starts_with(".extern");
    for (const std::string_view linkage : {".visible", ".weak", ".common", ".extern"}) {
        if (line.starts_with(linkage)) line = trimmed(line.substr(linkage.size()));
    }
    if (is_external) return !line.starts_with(".shared");
    if (!line.starts_with(".global") && !line.starts_with(".const")) return false;
    const auto up_to_name = trimmed(line.substr(0, line.find_first_of("[=;")));
    const auto name = up_to_name.substr(up_to_name.find_last_of(" \t") + 1);
    return !is_compilers_constant(name) && count_of_name(ptx, name) != 1;
}

} // namespace

std::vector<KernelSignature> ptx_entries(std::string_view ptx) {
    constexpr std::string_view keyword = ".entry ";
    const bool has_no_globals = std::ranges::none_of(
        split(ptx, '\n'), [&](const auto& line) { return declares_used_global(line, ptx); });
    std::vector<KernelSignature> kernels;
    for (auto at = ptx.find(keyword); at != npos; at = ptx.find(keyword, at + 1)) {
        const auto line_start = ptx.rfind('\n', at) + 1;
        const auto linkage = trimmed(ptx.substr(line_start, at - line_start));
        if (!linkage.empty() && linkage != ".visible" && linkage != ".weak") continue;
        const auto rest = ptx.substr(at + keyword.size());
        const auto open = rest.find('(');
        const auto close = rest.find(')');
        const auto body = rest.find_first_of("{;", close);
        // A kernel whose address is taken is declared before it is defined.
        if (open > close || body == npos || rest[body] == ';') continue;

        KernelSignature kernel{.symbol = std::string(trimmed(rest.substr(0, open))),
                               .starts_early = starts_early(rest.substr(body)),
                               .has_no_globals = has_no_globals};
        for (const auto& declaration :
             split(trimmed(rest.substr(open + 1, close - open - 1)), ',')) {
            kernel.parameters.push_back(parameter_after(kernel.argument_bytes(), declaration));
        }
        kernels.push_back(std::move(kernel));
    }
    return kernels;
}

} // namespace kernhost
