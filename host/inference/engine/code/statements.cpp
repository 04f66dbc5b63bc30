#include "inference/engine/code/statements.hpp"

#include "core/text.hpp"

namespace kernhost::engine {

std::string Statements::define(std::string_view type, const std::string& expression) {
    auto key = formatted("{} {}", type, expression);
    if (auto known = recall(key)) return std::move(*known);
    auto name = new_name();
    add(formatted("{} const {} = {};", type, name, expression));
    remember(std::move(key), name);
    return name;
}

void Statements::add(std::string_view statement) {
    text_.append(4 * (scopes_.size() + 1), ' ').append(statement).append("\n");
}

void Statements::open_scope(std::string_view head) {
    add(formatted("{} {{", head));
    scopes_.emplace_back();
}

void Statements::close_scope() {
    scopes_.pop_back();
    add("}");
}

void Statements::remember(std::string key, std::string name) {
    scopes_.back().emplace(std::move(key), std::move(name));
}

std::optional<std::string> Statements::recall(const std::string& key) const {
    for (const auto& scope : scopes_) {
        if (const auto found = scope.find(key); found != scope.end()) return found->second;
    }
    return std::nullopt;
}

} // namespace kernhost::engine
