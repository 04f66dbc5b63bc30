#include "outputs/live/listen_address.hpp"

#include "core/error.hpp"
#include "core/whole_number.hpp"

#include <arpa/inet.h>

#include <optional>

namespace kernhost {
namespace {

constexpr std::string_view default_host = "127.0.0.1";

/// The numeric form of a URL's host part. Empty for any name but localhost.
std::optional<std::string> numeric_host(std::string_view text) {
    if (lower_case(text) == "localhost") return std::string(default_host);
    const bool bracketed = text.starts_with('[') && text.ends_with(']');
    std::string host(bracketed ? text.substr(1, text.size() - 2) : text);
    in6_addr either{};
    if (host.find('\0') != std::string::npos ||
        inet_pton(bracketed ? AF_INET6 : AF_INET, host.c_str(), &either) != 1)
        return std::nullopt;
    return host;
}

} // namespace

std::string ListenAddress::text() const {
    return host.find(':') == std::string::npos ? formatted("{}:{}", host, port)
                                               : formatted("[{}]:{}", host, port);
}

bool ListenAddress::loopback() const {
    in_addr four{};
    if (inet_pton(AF_INET, host.c_str(), &four) == 1)
        return ntohl(four.s_addr) >> 24 == IN_LOOPBACKNET;
    in6_addr six{};
    return inet_pton(AF_INET6, host.c_str(), &six) == 1 && IN6_IS_ADDR_LOOPBACK(&six);
}

ListenAddress parse_listen_address(std::string_view text) {
    const auto colon = text.rfind(':');
    const bool has_host = colon != std::string_view::npos;
    const auto host = numeric_host(has_host ? text.substr(0, colon) : default_host);
    const auto port = parse_whole_number<std::uint16_t>(has_host ? text.substr(colon + 1) : text);
    if (!host || !port) {
        throw InputError("--http {}: give PORT or ADDR:PORT, with a numeric address and a port up "
                         "to 65535, as in 8080, 0.0.0.0:8080 or [::1]:8080",
                         text);
    }
    return {*host, *port};
}

bool names_loopback(std::string_view host_header) {
    // Any port will do, since a tunnel changes it.
    const auto colon = host_header.rfind(':');
    if (colon != std::string_view::npos &&
        parse_whole_number<std::uint16_t>(host_header.substr(colon + 1)))
        host_header = host_header.substr(0, colon);
    const auto host = numeric_host(host_header);
    return host && ListenAddress{*host}.loopback();
}

} // namespace kernhost
