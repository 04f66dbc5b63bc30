#pragma once

#include <string>
#include <string_view>

// A URI is kept as the user wrote it, and expanded only to be opened.

namespace kernhost {

/// Whether a query parameter or a `gst:` property is named like a secret, or like a user's name.
bool names_a_secret(std::string_view before_equals);

/// Replaces `${NAME}` by the environment variable, and `${file:PATH}` by the file's text less its
/// last line end. A value is percent-encoded in a URL's user info or query, and escaped in a `gst:`
/// property. Throws InputError naming the variable or file that is missing.
std::string expand_secrets(std::string_view uri);

/// For names and messages: drops user info, and masks the values of query parameters and `gst:`
/// properties that are named like secrets. Expands nothing.
std::string without_credentials(std::string_view uri);

/// Masks whatever `message`, from a library that was given the expanded `uri`, repeats of its
/// credentials and of the values that it refers to.
std::string hide_secrets(std::string message, std::string_view uri);

} // namespace kernhost
