#include "compile/cpu/rewrite.hpp"

#include "compile/cpu/unsupported.hpp"
#include "compile/source_tokens.hpp"
#include "core/text.hpp"

#include <map>
#include <optional>
#include <set>

namespace kernhost::cpu {
namespace {

class Rewriter {
public:
    explicit Rewriter(std::string_view text) : text_(text), code_(tokens_of(text)) {
        drop_cuda_pragmas();
        std::erase_if(code_, [](const Token& token) { return token.in_directive; });
        refuse_unsupported(text_, code_);
        for (std::size_t at = 0; at < code_.size(); ++at) {
            if (word(at) == "{") dynamic_arrays_.emplace_back();
            if (word(at) == "}" && dynamic_arrays_.size() > 1) dynamic_arrays_.pop_back();
            if (word(at) == "__global__") rewrite_kernel(at);
            if (word(at) == "__shared__") rewrite_shared(at);
            if (word(at) == "__launch_bounds__") remove(at, closing_bracket(at + 1));
        }
    }

    [[nodiscard]] std::string result() const {
        std::string result;
        const char* copied_to = text_.data();
        for (const auto& [start, edit] : edits_) {
            result.append(copied_to, start).append(edit.replacement);
            copied_to = start + edit.length;
        }
        return result.append(copied_to, text_.data() + text_.size());
    }

private:
    struct Edit {
        std::size_t length = 0;
        std::string replacement;
    };

    [[nodiscard]] std::string_view word(std::size_t at) const {
        return at < code_.size() ? code_[at].text : "";
    }

    void replace(std::size_t at, std::string replacement) {
        if (at >= code_.size()) return;
        edits_[code_[at].text.data()] = {.length = word(at).size(),
                                         .replacement = std::move(replacement)};
    }

    void remove(std::size_t first, std::size_t last) {
        for (auto at = first; at <= last; ++at) replace(at, "");
    }

    [[nodiscard]] std::size_t closing_bracket(std::size_t open) const {
        int depth = 0;
        for (auto at = open; at < code_.size(); ++at) {
            if (word(at) == "(" || word(at) == "[") ++depth;
            if (word(at) == ")" || word(at) == "]") --depth;
            if (depth <= 0) return at;
        }
        return code_.size();
    }

    [[nodiscard]] bool ends_statement(std::size_t at) const {
        return at >= code_.size() || word(at) == ";" || word(at) == "{" || word(at) == "}";
    }

    /// The tokens of a declaration, up to the ";" or "{" at `end`.
    struct Declaration {
        std::size_t start;
        std::size_t end;
    };

    [[nodiscard]] Declaration declaration_around(std::size_t at) const {
        Declaration found{.start = at, .end = at};
        while (found.start > 0 && !ends_statement(found.start - 1)) --found.start;
        while (!ends_statement(found.end)) found.end = closing_bracket(found.end) + 1;
        return found;
    }

    [[nodiscard]] std::optional<std::size_t> find(Declaration in, std::string_view wanted) const {
        for (auto at = in.start; at < in.end; ++at) {
            if (word(at) == wanted) return at;
        }
        return std::nullopt;
    }

    /// Clang would reject some that nvcc accepts, and unrolling only makes compiling slower.
    void drop_cuda_pragmas() {
        for (std::size_t at = 0; at < code_.size(); ++at) {
            if (!code_[at].in_directive || word(at) != "#" || word(at + 1) != "pragma") continue;
            const auto name = word(at + 2);
            if (name != "unroll" && name != "nounroll" && !name.starts_with("nv_")) continue;
            while (code_[at].kind != Token::Kind::directive_end) replace(at++, "");
        }
    }

    /// A kernel is inlined into the loop over its threads, and starts as entry.cuh expects.
    void rewrite_kernel(std::size_t marker) {
        const auto declaration = declaration_around(marker);
        if (word(declaration.end) != "{") {
            replace(marker, "");
            return;
        }
        const std::string always = "__attribute__((always_inline))";
        replace(marker, find(declaration, "inline") ? always : "inline " + always);

        if (!find(declaration, "void")) {
            replace(declaration.end, R"({ static_assert(false, "a kernel must return void");)");
            return;
        }

        std::string bounds = "()";
        if (const auto keyword = find(declaration, "__launch_bounds__")) {
            bounds = joined_tokens(*keyword + 1, closing_bracket(*keyword + 1));
        }
        replace(declaration.end,
                "{ if (::__kernhost::probing) return ::__kernhost::report_bounds" + bounds + ";");
    }

    /// A worker runs one block at a time, so memory of the worker is memory of the block.
    void rewrite_shared(std::size_t marker) {
        replace(marker, "thread_local");
        const auto declaration = declaration_around(marker);
        const auto keyword = find(declaration, "extern");
        if (!keyword) return;
        // An extern declaration may be repeated, but the definition that it becomes may not.
        if (!dynamic_arrays_.back().insert(joined_tokens(marker, declaration.end)).second) {
            remove(declaration.start, declaration.end);
            return;
        }

        // `extern __shared__ T a[], b[];` becomes `static thread_local T (&a)[] = ..., (&b)[] =
        // ...`
        replace(*keyword, "static");
        std::string name;
        for (auto at = marker + 1; at <= declaration.end; at = closing_bracket(at) + 1) {
            if (word(at) == "[" && word(at + 1) == "]" && name.empty()) {
                name = word(at - 1);
                replace(at - 1, "(&" + name + ")");
            } else if ((word(at) == "," || word(at) == ";") && !name.empty()) {
                replace(at, formatted(" = ::__kernhost::dynamic_shared<decltype({})>(){}", name,
                                      word(at)));
                name.clear();
            }
        }
    }

    /// On one line, with a space only where the source has a gap, so that "<<" stays whole.
    [[nodiscard]] std::string joined_tokens(std::size_t first, std::size_t last) const {
        std::string text;
        for (auto at = first; at <= last; ++at) {
            if (at > first && word(at - 1).end() != word(at).begin()) text += ' ';
            text += word(at);
        }
        return text;
    }

    std::string_view text_;
    std::vector<Token> code_;
    std::map<const char*, Edit> edits_;
    /// The `extern __shared__` declarations so far, for each open scope.
    std::vector<std::set<std::string>> dynamic_arrays_{1};
};

} // namespace

std::string rewritten_for_cpu(std::string_view preprocessed) {
    return Rewriter(preprocessed).result();
}

} // namespace kernhost::cpu
