#pragma once

#include <string>
#include <string_view>

namespace kernhost {

struct ListenAddress {
    /// Numeric, and without brackets.
    std::string host;
    int port = 0;

    /// As in a URL.
    [[nodiscard]] std::string text() const;
    [[nodiscard]] bool loopback() const;
};

/// Reads PORT or ADDR:PORT. Throws InputError.
ListenAddress parse_listen_address(std::string_view text);

/// Whether a Host header names this machine in a way that no name server can take over.
bool names_loopback(std::string_view host_header);

} // namespace kernhost
