#include "compile/module_format.hpp"

#include "core/hash.hpp"

// The magic line, the checksum of the rest, then the fields in the order below. A number is eight
// bytes, least significant first; a text is its length and its bytes.

namespace kernhost {
namespace {

constexpr std::string_view magic = "kernhost module 3\n";
constexpr std::size_t checksum_size = 32;
constexpr std::size_t number_size = 8;

struct Writer {
    std::string bytes;

    void number(std::uint64_t value) {
        for (std::size_t i = 0; i < number_size; ++i) bytes += static_cast<char>(value >> (8 * i));
    }
    void text(std::string_view value) {
        number(value.size());
        bytes += value;
    }
    void texts(const std::vector<std::string>& values) {
        number(values.size());
        for (const auto& value : values) text(value);
    }
};

/// Past the end it gives zeros and empty texts, and remembers that it did.
struct Reader {
    std::string_view bytes;
    bool overran = false;

    std::string_view take(std::size_t count) {
        overran = overran || count > bytes.size();
        const auto taken = bytes.substr(0, count);
        bytes.remove_prefix(taken.size());
        return taken;
    }
    std::uint64_t number() {
        std::uint64_t value = 0;
        const auto taken = take(number_size);
        for (std::size_t i = 0; i < taken.size(); ++i) {
            value |= std::uint64_t{static_cast<unsigned char>(taken[i])} << (8 * i);
        }
        return value;
    }
    std::string text() { return std::string(take(number())); }
    std::vector<std::string> texts() {
        std::vector<std::string> values;
        for (auto left = number(); left > 0 && !overran; --left) values.push_back(text());
        return values;
    }
};

void write_parameter(Writer& out, const Parameter& parameter) {
    out.text(parameter.name);
    out.text(parameter.type);
    out.number(static_cast<std::uint64_t>(parameter.kind));
    out.number(parameter.dtype ? static_cast<unsigned char>(parameter.dtype->kind) : 0);
    out.number(parameter.dtype ? parameter.dtype->size : 0);
    out.number(parameter.points_to_const ? 1 : 0);
    out.number(parameter.size);
    out.number(parameter.offset);
}

Parameter read_parameter(Reader& in) {
    Parameter parameter{
        .name = in.text(), .type = in.text(), .kind = static_cast<Parameter::Kind>(in.number())};
    const DType dtype{.kind = static_cast<char>(in.number()), .size = in.number()};
    if (dtype.size != 0) parameter.dtype = dtype;
    parameter.points_to_const = in.number() != 0;
    parameter.size = in.number();
    parameter.offset = in.number();
    return parameter;
}

} // namespace

std::string serialised(const CompiledModule& module) {
    Writer out;
    out.text(module.image);
    out.text(module.log);
    out.number(module.kernels.size());
    for (const auto& kernel : module.kernels) {
        out.text(kernel.name);
        out.text(kernel.symbol);
        out.number(kernel.starts_early ? 1 : 0);
        out.number(kernel.has_no_globals ? 1 : 0);
        out.number(kernel.parameters.size());
        for (const auto& parameter : kernel.parameters) write_parameter(out, parameter);
    }
    return std::string(magic) + content_hash(out.bytes) + out.bytes;
}

std::optional<CompiledModule> deserialised_module(std::string_view bytes) {
    Reader in{.bytes = bytes};
    if (in.take(magic.size()) != magic) return std::nullopt;
    const auto checksum = in.take(checksum_size);
    if (checksum != content_hash(in.bytes)) return std::nullopt;

    CompiledModule module{.image = in.text(), .log = in.text()};
    for (auto kernels = in.number(); kernels > 0 && !in.overran; --kernels) {
        KernelSignature kernel{.name = in.text(),
                               .symbol = in.text(),
                               .starts_early = in.number() != 0,
                               .has_no_globals = in.number() != 0};
        for (auto parameters = in.number(); parameters > 0 && !in.overran; --parameters) {
            kernel.parameters.push_back(read_parameter(in));
        }
        module.kernels.push_back(std::move(kernel));
    }
    if (in.overran || !in.bytes.empty()) return std::nullopt;
    return module;
}

std::string serialised(const ResolvedSource& source) {
    Writer out;
    out.text(source.hash);
    out.text(source.placeless_hash);
    out.text(source.unit.text);
    out.texts(source.unit.options);
    out.texts(source.unit.instances);
    out.number(static_cast<std::uint64_t>(source.unit.form));
    out.number(source.unit.headers.size());
    for (const auto& [name, text] : source.unit.headers) {
        out.text(name);
        out.text(text);
    }
    for (const auto& origin : source.origins) {
        out.text(origin.file);
        out.number(static_cast<std::uint64_t>(origin.first_line));
    }
    return std::move(out.bytes);
}

ResolvedSource deserialised_source(std::string_view bytes) {
    Reader in{.bytes = bytes};
    ResolvedSource source{.hash = in.text(), .placeless_hash = in.text()};
    source.unit = {.text = in.text(),
                   .options = in.texts(),
                   .instances = in.texts(),
                   .form = static_cast<CodeForm>(in.number())};
    for (auto left = in.number(); left > 0 && !in.overran; --left) {
        const auto name = in.text();
        source.unit.headers[name] = in.text();
    }
    while (!in.bytes.empty()) {
        source.origins.push_back({.file = in.text(), .first_line = static_cast<int>(in.number())});
    }
    return source;
}

} // namespace kernhost
