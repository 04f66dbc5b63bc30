#include "pipeline/yaml_document.hpp"

#include "core/json_text.hpp"

#include <algorithm>
#include <charconv>
#include <set>

namespace kernhost {
namespace {

constexpr int max_depth = 32;
constexpr std::size_t max_nodes = 200'000;

bool is_absent(const YAML::Node& node) { return !node.IsDefined() || node.IsNull(); }

} // namespace

YamlDocument::YamlDocument(std::string name, const std::string& text) : name_(std::move(name)) {
    try {
        auto documents = YAML::LoadAll(text);
        std::erase_if(documents, is_absent);
        if (documents.size() > 1) fail(documents[1], "a second document starts here; keep one");
        if (!documents.empty()) root_ = documents.front();
    } catch (const YAML::Exception& error) {
        const bool has_tabs = text.find("\n\t") != std::string::npos;
        throw InputError("{}:{}: this is not valid YAML: {}{}", name_, error.mark.line + 1,
                         error.msg,
                         std::string_view(has_tabs ? " (indent with spaces, not tabs)" : ""));
    }
    std::size_t count = 0;
    check_size(root_, 0, count);
}

// Aliases can make a small file endless or enormous; after this, walking it is safe.
void YamlDocument::check_size(const YAML::Node& node, int depth, std::size_t& count) const {
    if (depth > max_depth) fail(node, formatted("this nests deeper than {} levels", max_depth));
    if (++count > max_nodes) fail(node, formatted("this expands past {} values", max_nodes));
    if (!node.IsMap() && !node.IsSequence()) return;
    for (const auto& child : node) {
        check_size(node.IsMap() ? child.second : YAML::Node(child), depth + 1, count);
    }
}

std::string YamlDocument::origin(const YAML::Node& node) const {
    if (!node.IsDefined() || node.Mark().is_null()) return name_;
    return formatted("{}:{}", name_, node.Mark().line + 1);
}

void YamlDocument::fail(const YAML::Node& node, std::string_view message) const {
    throw InputError("{}: {}", origin(node), message);
}

std::string YamlDocument::text(const YAML::Node& node, std::string_view what) const {
    if (is_absent(node) || (node.IsScalar() && node.Scalar().empty())) {
        fail(node, formatted("{} has no value", what));
    }
    if (!node.IsScalar())
        fail(node, formatted("{} takes one value, not a list or a mapping", what));
    return node.Scalar();
}

std::int64_t YamlDocument::integer(const YAML::Node& node, std::string_view what) const {
    const auto digits = text(node, what);
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (error != std::errc{} || end != digits.data() + digits.size()) {
        fail(node, formatted("{} takes a whole number, not '{}'", what, digits));
    }
    return value;
}

bool YamlDocument::flag(const YAML::Node& node, std::string_view what) const {
    bool value = false;
    if (!YAML::convert<bool>::decode(YAML::Node(lower_case(text(node, what))), value)) {
        fail(node, formatted("{} takes true or false, not '{}'", what, node.Scalar()));
    }
    return value;
}

std::vector<YAML::Node> YamlDocument::list(const YAML::Node& node, std::string_view what) const {
    if (is_absent(node)) return {};
    if (node.IsScalar()) return {node};
    if (!node.IsSequence()) fail(node, formatted("{} is a list: start each item with '- '", what));
    return {node.begin(), node.end()};
}

YamlDocument::Entries YamlDocument::entries(const YAML::Node& node, std::string_view what) const {
    if (is_absent(node)) return {};
    if (!node.IsMap()) fail(node, formatted("{} must be a mapping of 'key: value'", what));
    Entries found;
    std::set<std::string> seen;
    std::vector<YAML::Node> bases;
    for (const auto& entry : node) {
        const auto key = text(entry.first, "a key");
        if (!seen.insert(key).second) fail(entry.first, formatted("'{}' is given twice", key));
        if (key != "<<") {
            found.emplace_back(entry.first, entry.second);
        } else if (entry.second.IsMap()) {
            bases.push_back(entry.second);
        } else {
            bases = list(entry.second, "<<");
        }
    }
    for (const auto& base : bases) {
        for (const auto& entry : entries(base, "<<")) {
            if (seen.insert(entry.first.Scalar()).second) found.push_back(entry);
        }
    }
    return found;
}

std::map<std::string, YAML::Node>
YamlDocument::fields(const YAML::Node& node, std::string_view what,
                     const std::vector<std::string>& known) const {
    std::map<std::string, YAML::Node> found;
    for (const auto& [key, value] : entries(node, what)) {
        const auto& name = key.Scalar();
        if (std::ranges::find(known, name) == known.end()) {
            fail(key, formatted("{} has no key '{}'{}", what, name, suggestion(name, known)));
        }
        found.emplace(name, value);
    }
    return found;
}

std::string YamlDocument::json(const YAML::Node& node) const {
    if (is_absent(node)) return "null";
    if (node.IsScalar()) return json_string(node.Scalar());
    std::vector<std::string> parts;
    if (node.IsSequence()) {
        for (const auto& item : node) parts.push_back(json(item));
        return "[" + joined(parts) + "]";
    }
    for (const auto& [key, value] : entries(node, "a param")) {
        parts.push_back(json_string(key.Scalar()) + ":" + json(value));
    }
    return "{" + joined(parts) + "}";
}

} // namespace kernhost
