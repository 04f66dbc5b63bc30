#pragma once

#include "inference/engine/code/evaluator.hpp"

namespace kernhost::engine {

/// A generated kernel and how to launch it for one frame.
struct KernelCode {
    /// Defines `run`. It belongs in a namespace of its own, after an include of `header`.
    std::string text;
    std::string header;
    unsigned blocks = 1;
    unsigned threads = 1;
    unsigned shared_bytes = 0;
    /// The regions that it gets pointers to, in order.
    std::vector<std::size_t> pointers;
};

/// Writes the struct `Layer`, whose sizes and functions make one of kernels/ into a step's kernel.
class KernelText {
public:
    KernelText(const Layout& layout, const Step& step) : layout_(layout), step_(step) {}

    /// A body for `add_function`.
    [[nodiscard]] Evaluator body() { return body_for(step_); }
    [[nodiscard]] Evaluator body_for(const Step& step) { return {layout_, step, pointers}; }

    void add_sizes(std::initializer_list<std::pair<std::string_view, std::int64_t>> sizes);
    /// `parameters` follow the kernel's own, `memory`.
    void add_function(std::string_view type, std::string_view name, std::string_view parameters,
                      const Evaluator& body);
    void add_member(std::string_view text);

    /// `function` is the template in `header` that does the work. `resident` blocks must fit on a
    /// processor.
    [[nodiscard]] KernelCode finish(std::string_view header, std::string_view function,
                                    std::int64_t blocks, std::int64_t threads, int resident = 1) &&;

    std::vector<std::size_t> pointers;

private:
    const Layout& layout_;
    const Step& step_;
    std::string members_;
};

/// The kernel of any step that is not dense. Throws graph::Unsupported.
KernelCode plain_kernel(const Layout& layout, const Step& step);

} // namespace kernhost::engine
