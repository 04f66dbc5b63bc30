#include "inference/engine/code/kernel_text.hpp"

namespace kernhost::engine {
namespace {

/// A kernel's parameters have 4 KB.
constexpr std::size_t most_pointers = 500;

} // namespace

void KernelText::add_sizes(std::initializer_list<std::pair<std::string_view, std::int64_t>> sizes) {
    for (const auto& [name, size] : sizes) {
        add_member(formatted("static constexpr int {} = {};", name, size));
    }
}

void KernelText::add_function(std::string_view type, std::string_view name,
                              std::string_view parameters, const Evaluator& body) {
    add_member(formatted("template <class Memory>\n"
                         "    static ENGINE_INLINE {} {}(const Memory& memory, {}) {{\n{}    }}",
                         type, name, parameters, body.code.text()));
}

void KernelText::add_member(std::string_view text) { members_ += formatted("    {}\n", text); }

KernelCode KernelText::finish(std::string_view header, std::string_view function,
                              std::int64_t blocks, std::int64_t threads, int resident) && {
    if (pointers.size() > most_pointers) {
        throw graph::Unsupported("{} reads more than {} tensors", layout_.graph[step_.layer].origin,
                                 most_pointers);
    }
    add_sizes({{"THREADS", threads}});
    return {.text = formatted("struct Layer {{\n{}}};\n"
                              "__global__ void __launch_bounds__({}{}) "
                              "run(engine::Memory<{}> memory) {{ engine::{}<Layer>(memory); }}\n",
                              members_, threads, resident > 1 ? formatted(", {}", resident) : "",
                              pointers.size(), function),
            .header = std::string(header),
            .blocks = static_cast<unsigned>(blocks),
            .threads = static_cast<unsigned>(threads),
            .pointers = std::move(pointers)};
}

} // namespace kernhost::engine
