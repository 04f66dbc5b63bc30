#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace kernhost {

/// A server, with its secrets filled in.
struct Address {
    std::string url;
    std::string user;
    std::string password;
    std::string host;
    int port = 0;
    /// Without its first slash.
    std::string path;
};

/// An output as the user writes it: a path or URL, then options as in "?rotate=1h&keep=24".
/// Whatever reads it throws InputError for what is wrong, and repeats no secret.
class Target {
public:
    explicit Target(std::string_view text);

    /// The path or URL as written.
    [[nodiscard]] const std::string& location() const { return location_; }
    /// For messages: the location without credentials.
    [[nodiscard]] const std::string& name() const { return name_; }
    /// In lower case; empty for a path.
    [[nodiscard]] std::string scheme() const;
    [[nodiscard]] Address address(int default_port) const;
    /// expand_secrets, with this output's name in its errors.
    [[nodiscard]] std::string expanded(const std::string& uri) const;

    /// Throws for an option that is not one of these.
    void allow(const std::vector<std::string>& known) const;

    // An option's value, if it is given.
    [[nodiscard]] std::optional<std::string> written(const std::string& option) const;
    /// With its secrets filled in.
    [[nodiscard]] std::optional<std::string> text(const std::string& option) const;
    [[nodiscard]] std::optional<std::string> choice(const std::string& option,
                                                    const std::vector<std::string>& choices) const;
    [[nodiscard]] std::optional<std::uint64_t> count(const std::string& option) const;
    [[nodiscard]] std::optional<std::uint64_t> bytes(const std::string& option) const;
    [[nodiscard]] std::optional<double> seconds(const std::string& option) const;

    [[noreturn]] void refuse(const std::string& option, std::string_view expected) const;

private:
    std::string location_;
    std::string name_;
    std::map<std::string, std::string> options_;
};

} // namespace kernhost
