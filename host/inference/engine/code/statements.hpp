#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace kernhost::engine {

/// The text of one generated function. An expression that is already in scope is not written again.
class Statements {
public:
    /// The name of a constant that has this value.
    std::string define(std::string_view type, const std::string& expression);
    std::string new_name() { return "t" + std::to_string(names_++); }
    void add(std::string_view statement);

    /// `head` is the text before the brace.
    void open_scope(std::string_view head);
    void close_scope();

    /// Remembers a name under a key of the caller's, until the scope closes.
    void remember(std::string key, std::string name);
    [[nodiscard]] std::optional<std::string> recall(const std::string& key) const;

    [[nodiscard]] const std::string& text() const { return text_; }

private:
    std::string text_;
    std::vector<std::unordered_map<std::string, std::string>> scopes_{1};
    std::size_t names_ = 0;
};

} // namespace kernhost::engine
