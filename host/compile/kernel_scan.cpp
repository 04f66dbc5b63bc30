#include "compile/kernel_scan.hpp"

#include "compile/source_tokens.hpp"

#include <algorithm>
#include <optional>
#include <span>

namespace kernhost {
namespace {

using Tokens = std::span<const Token>;

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
    return std::ranges::find(words, word) != words.end();
}

bool is_attribute(std::string_view word) {
    return is_one_of(word, {"__attribute__", "__launch_bounds__", "__cluster_dims__", "__maxnreg__",
                            "__align__", "alignas", "noexcept", "requires"});
}

bool is_qualifier(std::string_view word) {
    return is_one_of(word, {"const", "volatile", "__restrict__", "__restrict", "register", "struct",
                            "class", "enum", "union", "typename", "__grid_constant__"});
}

bool is_fundamental_type(std::string_view word) {
    return is_one_of(word, {"void", "bool", "char", "short", "int", "long", "float", "double",
                            "signed", "unsigned", "__int128"});
}

/// The index after the bracket that closes the one at `open`.
std::size_t after_brackets(Tokens tokens, std::size_t open) {
    const bool angled = tokens[open].text == "<";
    int depth = 0;
    int angles = 0;
    for (auto at = open; at < tokens.size(); ++at) {
        const auto text = tokens[at].text;
        if (is_one_of(text, {"(", "[", "{"})) ++depth;
        if (is_one_of(text, {")", "]", "}"})) --depth;
        if (angled && depth == 0 && text == "<") ++angles;
        if (angled && depth == 0 && text == ">") --angles;
        if (depth <= 0 && angles <= 0) return at + 1;
    }
    return tokens.size();
}

/// The first word after the type is the name.
std::string parameter_name(Tokens declaration) {
    bool has_type = false;
    std::string name;
    for (std::size_t at = 0; at < declaration.size() && declaration[at].text != "=";) {
        const auto& token = declaration[at];
        const auto next = at + 1 < declaration.size() ? declaration[at + 1].text : "";
        if (token.text == "(" && next == "*") {
            const auto inner = declaration.first(after_brackets(declaration, at)).last(2).front();
            const bool named = inner.kind == Token::Kind::word && !is_qualifier(inner.text);
            return named ? std::string(inner.text) : "";
        }
        if (is_one_of(token.text, {"(", "[", "<"})) {
            at = after_brackets(declaration, at);
            continue;
        }
        if (token.text == "::") has_type = false;
        if (token.text == "*" || token.text == "::") name.clear();
        if (token.kind == Token::Kind::word && !is_qualifier(token.text) &&
            !is_attribute(token.text)) {
            name = has_type && !is_fundamental_type(token.text) ? token.text : "";
            has_type = true;
        }
        ++at;
    }
    return name;
}

std::vector<std::string> parameter_names(Tokens list) {
    std::vector<std::string> names;
    if (list.empty() || (list.size() == 1 && list.front().text == "void")) return names;
    std::size_t start = 0;
    for (std::size_t at = 0; at < list.size();) {
        if (list[at].text == ",") {
            names.push_back(parameter_name(list.subspan(start, at - start)));
            start = at + 1;
        }
        at = is_one_of(list[at].text, {"(", "[", "{", "<"}) ? after_brackets(list, at) : at + 1;
    }
    names.push_back(parameter_name(list.subspan(start)));
    return names;
}

/// Reads what follows the marker. The last call-like form before the body is the function; those
/// before it are attributes or macros. Gives nothing for a declaration.
std::optional<KernelDefinition> definition_at(Tokens tokens) {
    std::optional<KernelDefinition> definition;
    std::string name;
    for (std::size_t at = 0; at < tokens.size() && tokens[at].text != ";";) {
        const auto& token = tokens[at];
        if (token.text == "{") return definition;
        if (token.kind == Token::Kind::word || token.text == "::") {
            if (token.text != "::" && !name.ends_with("::")) name.clear();
            name += token.text;
        }
        if (!is_one_of(token.text, {"(", "[", "<"})) {
            ++at;
            continue;
        }
        const auto end = after_brackets(tokens, at);
        if (token.text == "(" && end < tokens.size()) {
            if (!name.empty() && !is_attribute(name)) {
                definition = {.name = name,
                              .parameter_names =
                                  parameter_names(tokens.subspan(at + 1, end - at - 2))};
            }
            name.clear();
        }
        at = end;
    }
    return std::nullopt;
}

/// The prefix that a brace adds to names, given the statement that it ends: "a::b::" or nothing.
std::string scope_prefix(Tokens statement) {
    const auto keyword = std::ranges::find(statement, "namespace", &Token::text);
    if (keyword == statement.end()) return {};
    std::string prefix;
    for (const auto& token : Tokens(keyword + 1, statement.end())) {
        if (token.kind == Token::Kind::word && token.text != "inline") {
            prefix.append(token.text).append("::");
        }
    }
    return prefix;
}

} // namespace

std::vector<KernelDefinition> scan_kernels(std::string_view text) {
    auto code = tokens_of(text);
    std::erase_if(code, [](const Token& token) { return token.in_directive; });
    const Tokens tokens(code);

    std::vector<KernelDefinition> kernels;
    std::vector<std::string> scopes = {""};
    std::size_t statement_start = 0;
    for (std::size_t at = 0; at < tokens.size(); ++at) {
        const auto word = tokens[at].text;
        const auto statement = tokens.subspan(statement_start, at - statement_start);
        if (word == "{") scopes.push_back(scopes.back() + scope_prefix(statement));
        if (word == "}" && scopes.size() > 1) scopes.pop_back();
        if (is_one_of(word, {"{", "}", ";"})) statement_start = at + 1;
        if (word != "__global__") continue;
        if (auto kernel = definition_at(tokens.subspan(at + 1))) {
            kernel->name.insert(0, scopes.back());
            kernel->is_template =
                std::ranges::find(statement, "template", &Token::text) != statement.end();
            kernels.push_back(std::move(*kernel));
        }
    }
    return kernels;
}

} // namespace kernhost
