#include "compile/nvrtc/nvrtc_options.hpp"

#include "core/text.hpp"

#include <algorithm>

namespace kernhost {
namespace {

struct Option {
    std::string name;
    std::optional<std::string> value;

    [[nodiscard]] bool is_one_of(std::string_view names) const {
        return (' ' + std::string(names) + ' ').find(' ' + name + ' ') != std::string::npos;
    }
};

constexpr std::string_view architecture_names =
    "-arch --gpu-architecture -code --gpu-code -gencode --generate-code";
constexpr std::string_view assembler_names = "-Xptxas --ptxas-options";
constexpr std::string_view dialect_names = "-std --std";
constexpr std::string_view macro_names = "-D --define-macro -U --undefine-macro";
constexpr std::string_view passed_with_value =
    "-maxrregcount --maxrregcount -fmad --fmad -ftz --ftz -prec-div --prec-div -prec-sqrt "
    "--prec-sqrt -diag-suppress --diag-suppress -diag-error --diag-error -diag-warn --diag-warn";
constexpr std::string_view dropped_with_value =
    "-O --optimize -Xcompiler --compiler-options -Xlinker --linker-options -Xcudafe -ccbin "
    "--compiler-bindir -m --machine -l --library -L --library-path -rdc --relocatable-device-code "
    "-keep-dir --keep-dir -cudart --cudart -default-stream --default-stream -t --threads -x --x";
constexpr std::string_view dropped_flags =
    "-g --debug -keep --keep -v --verbose -c --compile -dc --device-c -cubin --cubin -ptx --ptx "
    "-shared --shared -expt-relaxed-constexpr --expt-relaxed-constexpr -extended-lambda "
    "--extended-lambda -expt-extended-lambda --expt-extended-lambda -Wno-deprecated-gpu-targets "
    "--Wno-deprecated-gpu-targets -allow-unsupported-compiler --allow-unsupported-compiler";

/// nvcc takes "-name=value", "-name value", and for some single letters "-Dvalue".
Option split_option(std::string_view text) {
    const auto end = std::min(text.find_first_of("= "), text.size());
    Option option{.name = std::string(text.substr(0, end))};
    const bool has_joined_value =
        end > 2 && !option.is_one_of("-lineinfo") &&
        Option{.name = option.name.substr(0, 2)}.is_one_of("-D -U -O -l -L");
    if (has_joined_value || option.is_one_of("-m32 -m64")) {
        return {.name = option.name.substr(0, 2), .value = std::string(text.substr(2))};
    }
    if (end < text.size()) option.value = trimmed(text.substr(end + 1));
    return option;
}

std::vector<Option> parsed(std::span<const std::string> words) {
    std::vector<Option> options;
    for (std::size_t at = 0; at < words.size(); ++at) {
        auto option = split_option(trimmed(words[at]));
        const bool takes_value = std::ranges::any_of(
            std::initializer_list{architecture_names, assembler_names, dialect_names, macro_names,
                                  passed_with_value, dropped_with_value},
            [&](std::string_view names) { return option.is_one_of(names); });
        if (takes_value && !option.value && at + 1 < words.size()) option.value = words[++at];
        if (!option.name.empty()) options.push_back(std::move(option));
    }
    return options;
}

/// Asking for more than this NVRTC knows is no error until the source needs it.
std::string dialect_within(const std::string& wanted, int nvrtc_version) {
    if (nvrtc_version < 11000 && (wanted == "c++17" || wanted == "c++20")) return "c++14";
    if (nvrtc_version < 12000 && wanted == "c++20") return "c++17";
    return wanted;
}

} // namespace

std::vector<std::string> nvrtc_options(std::span<const std::string> nvcc_options, int nvrtc_version,
                                       CodeTarget target) {
    auto architecture = std::to_string(target.architecture);
    std::string dialect = "c++17";
    std::vector<std::string> result;
    result.emplace_back("-default-device");
    // NVRTC's own cache would start the driver, and ours has already been asked.
    if (nvrtc_version >= 12090) result.emplace_back("--no-cache");

    for (const auto& option : parsed(nvcc_options)) {
        const auto value = option.value.value_or("");
        if (option.is_one_of(architecture_names)) {
            // sm_90a is sm_90 with instructions that no other GPU has.
            if (value.ends_with('_' + architecture + 'a')) architecture += 'a';
        } else if (option.is_one_of(dialect_names)) {
            dialect = value;
        } else if (option.is_one_of(macro_names)) {
            result.push_back((option.is_one_of("-D --define-macro") ? "-D" : "-U") + value);
        } else if (option.is_one_of(assembler_names)) {
            if (!target.cubin) continue;
            for (const auto& part : split(value, ',')) result.push_back("--ptxas-options=" + part);
        } else if (!option.is_one_of(dropped_with_value) && !option.is_one_of(dropped_flags)) {
            result.push_back(option.value ? option.name + '=' + value : option.name);
        }
    }
    result.push_back("-std=" + dialect_within(dialect, nvrtc_version));
    result.push_back((target.cubin ? "-arch=sm_" : "-arch=compute_") + architecture);
    return result;
}

} // namespace kernhost
