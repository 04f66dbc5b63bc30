#include "core/secrets.hpp"

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/uri.hpp"
#include "core/written_secrets.hpp"

#include <algorithm>
#include <array>
#include <cctype>

namespace kernhost {
namespace {

constexpr auto none = std::string_view::npos;
constexpr std::string_view mask = "***";
constexpr std::string_view blanks = " \t\r\n";

struct Span {
    std::size_t begin = 0;
    std::size_t end = 0;

    [[nodiscard]] std::string_view of(std::string_view text) const {
        return text.substr(begin, end - begin);
    }
    [[nodiscard]] bool holds(std::size_t position) const {
        return begin <= position && position < end;
    }
};

bool is_alphanumeric(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0; }

/// A URL runs to the end of the text, blanks and all; in a pipeline, blanks part the words.
bool is_one_url(std::string_view text) {
    const auto scheme_end = text.find("://");
    return scheme_end != none && text.find_first_of(": ") == scheme_end;
}

/// The words of a pipeline, which quotes and backslashes can carry over blanks.
std::vector<Span> words_of(std::string_view text) {
    if (is_one_url(text)) return {{.begin = 0, .end = text.size()}};
    std::vector<Span> words;
    for (auto at = text.find_first_not_of(blanks); at != none;
         at = text.find_first_not_of(blanks, at)) {
        const auto begin = at;
        for (char quote = 0; at < text.size(); ++at) {
            const char letter = text[at];
            if (letter == '\\') {
                ++at;
            } else if (quote != 0) {
                if (letter == quote) quote = 0;
            } else if (letter == '"' || letter == '\'') {
                quote = letter;
            } else if (blanks.find(letter) != none) {
                // GStreamer allows blanks round a property's equals sign.
                const auto next = text.find_first_not_of(blanks, at);
                if (next == none || (text[at - 1] != '=' && text[next] != '=')) break;
                at = next - 1;
            }
        }
        words.push_back({.begin = begin, .end = std::min(at, text.size())});
    }
    return words;
}

/// The span includes the closing '@'.
Span user_info_of(std::string_view text, Span word) {
    const auto scheme_end = word.of(text).find("://");
    if (scheme_end == none) return {};
    const auto begin = word.begin + scheme_end + 3;
    return {.begin = begin, .end = begin + user_info_size(text.substr(begin, word.end - begin))};
}

struct Credential {
    Span span;
    std::string_view replacement;
};

std::vector<Credential> credentials_of(std::string_view text) {
    std::vector<Credential> found;
    for (const auto word : words_of(text)) {
        const auto user_info = user_info_of(text, word);
        const auto scheme_end = text.find("://", word.begin);
        for (auto at = word.begin; at < word.end; ++at) {
            if (user_info.holds(at)) {
                found.push_back({.span = user_info, .replacement = ""});
                at = user_info.end - 1;
            } else if (text[at] == '=' && names_a_secret(text.substr(0, at))) {
                const auto end =
                    at > scheme_end ? std::min(text.find('&', at), word.end) : word.end;
                found.push_back({.span = {.begin = at + 1, .end = end}, .replacement = mask});
                at = end;
            }
        }
    }
    return found;
}

std::vector<Span> references_of(std::string_view uri) {
    std::vector<Span> found;
    for (auto begin = uri.find("${"); begin != none; begin = uri.find("${", found.back().end)) {
        const auto close = uri.find('}', begin);
        if (close == none) throw InputError("a '${{' has no closing brace");
        found.push_back({.begin = begin, .end = close + 1});
    }
    return found;
}

std::string value_of(std::string_view reference) {
    const std::string name(reference.substr(2, reference.size() - 3));
    if (constexpr std::string_view prefix = "file:"; name.starts_with(prefix)) {
        auto text = read_file(name.substr(prefix.size()));
        if (text.ends_with('\n')) text.pop_back();
        if (text.ends_with('\r')) text.pop_back();
        return text;
    }
    if (!std::ranges::all_of(name,
                             [](char each) { return is_alphanumeric(each) || each == '_'; })) {
        throw InputError("write a secret as ${{NAME}} or ${{file:PATH}}");
    }
    auto value = environment_variable(name.c_str());
    if (!value) throw InputError("the environment variable {} is not set, or is empty", name);
    return std::move(*value);
}

std::string backslashed(std::string_view text) {
    std::string escaped;
    for (const char letter : text) {
        if (std::string_view(" \t\r\n\\\"'!").find(letter) != none) escaped += '\\';
        escaped += letter;
    }
    return escaped;
}

/// Escapes the value for its place in `outline`: the URI with its references blotted out.
std::string escaped_for(std::string_view outline, std::size_t place, const std::string& value) {
    const auto words = words_of(outline);
    const auto word = *std::ranges::find_if(words, [&](Span each) { return each.holds(place); });
    const auto before = outline.substr(word.begin, place - word.begin);
    if (const auto user_info = user_info_of(outline, word); user_info.holds(place)) {
        // One reference may stand for both the user and the password.
        const auto colon = user_info.of(outline).find(':') == none ? value.find(':') : none;
        if (colon == none) return percent_encoded(value);
        return percent_encoded(value.substr(0, colon)) + ':' +
               percent_encoded(value.substr(colon + 1));
    }
    if (before.find('=', before.find('?', before.find("://"))) != none) {
        return percent_encoded(value);
    }
    return outline.starts_with("gst:") && before.find('=') != none ? backslashed(value) : value;
}

std::vector<std::string> secrets_of(std::string_view uri) {
    std::vector<std::string> secrets;
    const auto add_credentials = [&](std::string_view text) {
        for (const auto& credential : credentials_of(text)) {
            auto secret = trimmed(credential.span.of(text));
            if (credential.replacement.empty()) {
                secret.remove_suffix(1);
                secret.remove_prefix(secret.find(':') + 1);
            } else if (secret.size() > 1 && (secret.front() == '"' || secret.front() == '\'')) {
                secret = secret.substr(1, secret.size() - 2);
            }
            secrets.emplace_back(secret);
        }
    };
    add_credentials(uri);
    try {
        for (const auto reference : references_of(uri)) {
            secrets.push_back(value_of(reference.of(uri)));
        }
        add_credentials(expand_secrets(uri));
    } catch (const InputError&) {
        return secrets; // What cannot be expanded was given to no library.
    }
    return secrets;
}

/// A short secret turns up in ordinary words by chance, and a mask there would give it away.
bool is_part_of_word(std::string_view text, Span span) {
    constexpr std::size_t too_long_for_chance = 8;
    if (span.end - span.begin >= too_long_for_chance) return false;
    return (span.begin > 0 && is_alphanumeric(text[span.begin - 1])) ||
           (span.end < text.size() && is_alphanumeric(text[span.end]));
}

} // namespace

bool names_a_secret(std::string_view before_equals) {
    constexpr std::array endings = {
        "auth",     "authorization", "credential", "credentials", "headers",   "jwt",      "key",
        "loginuse", "pas",           "pass",       "passphrase",  "passwd",    "password", "psk",
        "pw",       "pwd",           "secret",     "sig",         "signature", "streamid", "token",
        "user",     "user-id",       "username",   "usr"};
    const auto name = lower_case(trimmed(before_equals));
    return std::ranges::any_of(endings, [&](const char* ending) { return name.ends_with(ending); });
}

std::string expand_secrets(std::string_view uri) {
    const auto references = references_of(uri);
    std::string outline(uri);
    for (const auto [begin, end] : references)
        outline.replace(begin, end - begin, end - begin, '0');

    std::string expanded;
    std::size_t copied = 0;
    for (const auto reference : references) {
        expanded += uri.substr(copied, reference.begin - copied);
        expanded += escaped_for(outline, reference.begin, value_of(reference.of(uri)));
        copied = reference.end;
    }
    return expanded += uri.substr(copied);
}

std::string without_credentials(std::string_view uri) {
    if (!uri.starts_with("gst:") && uri.find("://") == none) return std::string(uri);
    std::string shown;
    std::size_t copied = 0;
    for (const auto& [span, replacement] : credentials_of(uri)) {
        shown.append(uri.substr(copied, span.begin - copied)).append(replacement);
        copied = span.end;
    }
    // A mistake in the URL can put a password where no user info is looked for.
    return mask_uris(shown += uri.substr(copied));
}

std::string hide_secrets(std::string message, std::string_view uri) {
    std::vector<std::string> forms;
    for (const auto& secret : secrets_of(uri)) {
        if (secret.empty()) continue;
        forms.insert(forms.end(), {secret, percent_encoded(secret), percent_decoded(secret),
                                   backslashed(secret)});
    }
    // The longest first, or one that is part of another would leave the rest of that to be seen.
    std::ranges::sort(forms, std::greater{}, &std::string::size);
    for (const auto& form : forms) {
        for (auto at = message.find(form); at != none; at = message.find(form, at + 1)) {
            if (is_part_of_word(message, {.begin = at, .end = at + form.size()})) continue;
            message.replace(at, form.size(), mask);
            at += mask.size() - 1;
        }
    }
    return message;
}

} // namespace kernhost
