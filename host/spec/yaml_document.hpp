#pragma once

#include "core/error.hpp"
#include "core/files.hpp"

#include <yaml-cpp/yaml.h>

namespace kernhost {

/// A YAML text whose every complaint is an InputError with the file and the line.
class YamlDocument {
public:
    using Entries = std::vector<std::pair<YAML::Node, YAML::Node>>;

    /// `text` may be UTF-8 or UTF-16. `name` starts every message.
    YamlDocument(std::string name, std::string text);

    [[nodiscard]] const YAML::Node& root() const { return root_; }
    [[nodiscard]] std::string origin(const YAML::Node& node) const;
    [[noreturn]] void fail(const YAML::Node& node, std::string_view message) const;

    // `what` names the node in messages. An absent or empty node is an empty list or mapping.

    [[nodiscard]] std::string text(const YAML::Node& node, std::string_view what) const;
    [[nodiscard]] std::int64_t integer(const YAML::Node& node, std::string_view what) const;
    [[nodiscard]] bool flag(const YAML::Node& node, std::string_view what) const;
    [[nodiscard]] std::vector<YAML::Node> list(const YAML::Node& node, std::string_view what) const;
    /// Keys and values, with `<<` merged in. Refuses a key that is given twice.
    [[nodiscard]] Entries entries(const YAML::Node& node, std::string_view what) const;
    /// The same by name in lower case, refusing any key but those `known`.
    [[nodiscard]] std::map<std::string, YAML::Node>
    fields(const YAML::Node& node, std::string_view what,
           const std::vector<std::string>& known) const;
    /// See Param::json.
    [[nodiscard]] std::string json(const YAML::Node& node) const;

private:
    struct Size {
        std::size_t values = 0;
        std::size_t bytes = 0;
    };
    void check_size(const YAML::Node& node, int depth, Size& size) const;

    std::string name_;
    std::string typo_;
    YAML::Node root_;
};

} // namespace kernhost
