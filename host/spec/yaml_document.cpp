#include "spec/yaml_document.hpp"

#include "core/json_text.hpp"
#include "core/limited_read.hpp"
#include "core/whole_number.hpp"
#include "spec/yaml_typos.hpp"

#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/eventhandler.h>

#include <algorithm>
#include <charconv>
#include <set>
#include <sstream>

namespace kernhost {
namespace {

constexpr int max_depth = 32;
constexpr std::size_t max_values = 200'000;
constexpr std::size_t max_expanded_bytes = 16 * megabyte;

bool is_absent(const YAML::Node& node) { return !node.IsDefined() || node.IsNull(); }

/// After a stray comma, yaml-cpp finds empty documents without end, and LoadAll keeps them all.
class ProgressCheck final : public YAML::EventHandler {
public:
    explicit ProgressCheck(const std::string& text) {
        std::istringstream stream(text);
        for (YAML::Parser parser(stream); parser.HandleNextDocument(*this);) {
        }
    }

    using Mark = const YAML::Mark&;
    using Text = const std::string&;

    void OnDocumentStart(Mark mark) override {
        if (std::exchange(position_, mark.pos) == mark.pos) {
            throw YAML::ParserException(mark, "a stray comma");
        }
    }
    // NOLINTBEGIN(readability-named-parameter)
    void OnDocumentEnd() override {}
    void OnNull(Mark, YAML::anchor_t) override {}
    void OnAlias(Mark, YAML::anchor_t) override {}
    void OnScalar(Mark, Text, YAML::anchor_t, Text) override {}
    void OnSequenceStart(Mark, Text, YAML::anchor_t, YAML::EmitterStyle::value) override {}
    void OnSequenceEnd() override {}
    void OnMapStart(Mark, Text, YAML::anchor_t, YAML::EmitterStyle::value) override {}
    void OnMapEnd() override {}
    // NOLINTEND(readability-named-parameter)

private:
    int position_ = -1;
};

/// Between braces, "conf: 0,25" is the entry "conf: 0" and then the key "25".
bool is_decimal_comma(const YAML::Node& before, std::string_view key, const YAML::Node& value) {
    return value.IsNull() && parse_whole_number(key) && before.IsScalar() &&
           before.Scalar().find_first_not_of("-0123456789") == std::string::npos;
}

} // namespace

YamlDocument::YamlDocument(std::string name, std::string text) : name_(std::move(name)) {
    // YAML allows lines that end in a carriage return alone, and yaml-cpp does not.
    if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
    typo_ = hidden_typo(text);
    try {
        const ProgressCheck checked(text);
        auto documents = YAML::LoadAll(text);
        std::erase_if(documents, is_absent);
        if (documents.size() > 1) fail(documents[1], "a second document starts here; keep one");
        if (!documents.empty()) root_ = documents.front();
    } catch (const YAML::DeepRecursion&) {
        fail(root_, formatted("this nests deeper than {} levels", max_depth));
    } catch (const YAML::Exception& error) {
        throw InputError("{}:{}: this is not valid YAML: {}{}", name_, error.mark.line + 1,
                         error.msg, typo_);
    }
    Size size;
    check_size(root_, 0, size);
}

// Aliases can make a small file endless or enormous; after this, walking it is safe.
void YamlDocument::check_size(const YAML::Node& node, int depth, Size& size) const {
    if (depth > max_depth) fail(node, formatted("this nests deeper than {} levels", max_depth));
    if (++size.values > max_values)
        fail(node, formatted("this expands past {} values", max_values));
    size.bytes += node.Scalar().size();
    if (size.bytes > max_expanded_bytes) {
        fail(node, formatted("this expands past {} MB", max_expanded_bytes / megabyte));
    }
    if (!node.IsMap() && !node.IsSequence()) return;
    for (const auto& child : node) {
        if (node.IsMap()) size.bytes += child.first.Scalar().size();
        check_size(node.IsMap() ? child.second : YAML::Node(child), depth + 1, size);
    }
}

std::string YamlDocument::origin(const YAML::Node& node) const {
    if (!node.IsDefined() || node.Mark().is_null()) return name_;
    return formatted("{}:{}", name_, node.Mark().line + 1);
}

void YamlDocument::fail(const YAML::Node& node, std::string_view message) const {
    throw InputError("{}: {}{}", origin(node), message, typo_);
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
        if (!found.empty() && is_decimal_comma(found.back().second, key, entry.second)) {
            fail(entry.first, formatted("write decimals with a point: {0}.{1}, not {0},{1}",
                                        found.back().second.Scalar(), key));
        }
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
        const auto name = lower_case(key.Scalar());
        if (std::ranges::find(known, name) == known.end()) {
            fail(key,
                 formatted("{} has no key '{}'{}", what, key.Scalar(), suggestion(name, known)));
        }
        if (!found.emplace(name, value).second) fail(key, formatted("'{}' is given twice", name));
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
