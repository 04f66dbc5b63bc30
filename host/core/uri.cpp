#include "core/uri.hpp"

#include "core/text.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>

namespace kernhost {
namespace {

constexpr auto none = std::string_view::npos;
constexpr std::string_view scheme_end = "://";

/// The text before and after the first `mark`. With no mark, the second part is empty.
std::pair<std::string_view, std::string_view> cut_at(std::string_view text, char mark) {
    const auto before = text.substr(0, text.find(mark));
    return {before, text.substr(std::min(before.size() + 1, text.size()))};
}

} // namespace

std::string scheme_of(std::string_view uri) {
    const auto end = uri.find(scheme_end);
    return end == none ? "" : lower_case(uri.substr(0, end));
}

std::size_t at_before_query(std::string_view text) {
    return text.rfind('@', text.find('=', text.find('?', text.find('/'))));
}

std::size_t user_info_size(std::string_view after_scheme) {
    const auto authority = cut_at(after_scheme, '/').first;
    if (authority.find_first_of(":@") == none) return 0;
    auto at = at_before_query(after_scheme);
    const auto port = authority.substr(authority.rfind(':') + 1);
    if (at == none && port.find_first_not_of("0123456789") != none) at = after_scheme.rfind('@');
    return at == none ? 0 : at + 1;
}

UrlParts parts_of(std::string_view url) {
    UrlParts parts;
    auto rest = url.substr(url.find(scheme_end) + scheme_end.size());
    if (const auto size = user_info_size(rest); size > 0) {
        const auto [user, password] = cut_at(rest.substr(0, size - 1), ':');
        parts.user = percent_decoded(user);
        parts.password = percent_decoded(password);
        rest.remove_prefix(size);
    }
    auto [host, path] = cut_at(rest, '/');
    if (const auto colon = host.rfind(':'); colon != none && !host.ends_with(']')) {
        parts.port = host.substr(colon + 1);
        host = host.substr(0, colon);
    }
    if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
    parts.host = host;
    parts.path = path;
    return parts;
}

std::vector<UriOption> options_in(std::string_view text, char separator) {
    std::vector<UriOption> options;
    for (const auto& option : split(text, separator)) {
        const auto [name, value] = cut_at(option, '=');
        options.push_back({std::string(name), std::string(value)});
    }
    return options;
}

std::string percent_encoded(std::string_view text) {
    std::string encoded;
    for (const char letter : text) {
        const bool plain = std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
                           std::string_view("-._~").find(letter) != none;
        encoded += plain ? std::string(1, letter)
                         : formatted("%{:02X}", static_cast<unsigned char>(letter));
    }
    return encoded;
}

std::string percent_decoded(std::string_view text) {
    std::string decoded;
    for (std::size_t at = 0; at < text.size(); ++at) {
        const auto digits = text.substr(at + 1, 2);
        unsigned char byte = 0;
        const bool escape =
            text[at] == '%' && digits.size() == 2 &&
            std::from_chars(digits.begin(), digits.end(), byte, 16).ptr == digits.end();
        decoded += escape ? static_cast<char>(byte) : text[at];
        if (escape) at += 2;
    }
    return decoded;
}

} // namespace kernhost
