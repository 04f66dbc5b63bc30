#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Takes apart the URIs of sources and outputs, as people type them: a password may hold any
// character without an escape. Nothing here throws, so each caller words its own errors.

namespace kernhost {

/// What comes before "://", in lower case. It is empty for a path.
std::string scheme_of(std::string_view uri);

/// The position of the last '@' that is not in a query's value, or npos.
std::size_t at_before_query(std::string_view text);

/// The length of the "user:password@" that starts `after_scheme`, or 0 if there is none. Where a
/// URL can be read in two ways this takes the longer, so that no part of a password is shown.
std::size_t user_info_size(std::string_view after_scheme);

struct UrlParts {
    /// The user and the password are percent-decoded.
    std::string user;
    std::string password;
    /// An IPv6 address comes without its brackets.
    std::string host;
    std::optional<std::string> port;
    /// The path lacks its first slash.
    std::string path;
};

/// `url` must have a scheme.
UrlParts parts_of(std::string_view url);

struct UriOption {
    std::string name;
    /// The value is as written, and is empty if the option has no '='.
    std::string value;
};

/// Splits text such as "width=640&fps=30".
std::vector<UriOption> options_in(std::string_view text, char separator = '&');

/// Writes every character but letters, digits and "-._~" as %XX.
std::string percent_encoded(std::string_view text);
/// Undoes %XX escapes, and leaves any other '%' as it is.
std::string percent_decoded(std::string_view text);

} // namespace kernhost
