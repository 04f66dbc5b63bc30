#pragma once

#include "core/immovable.hpp"
#include "outputs/live/listen_address.hpp"

#include <functional>
#include <map>
#include <memory>

namespace kernhost {

struct HttpRequest {
    std::string method;
    std::string path;
    std::map<std::string, std::string> query;
    /// These two headers are empty when they are missing.
    std::string host;
    std::string authorization;
    /// True once nobody waits for the answer. A handler that waits must keep asking.
    std::function<bool()> abandoned;
};

struct HttpResponse {
    int status = 200;
    std::string body;
    std::string type = "text/plain; charset=utf-8";
    std::map<std::string, std::string> headers;
};

/// A fixed number of threads, which take no signals. When there are too many connections, the one
/// that has gone longest without a request is closed, so slow clients cannot keep others out.
class HttpServer : Immovable {
public:
    using Handler = std::function<HttpResponse(const HttpRequest&)>;

    /// Closes every connection, and waits for the handlers.
    virtual ~HttpServer() = default;

    [[nodiscard]] virtual int port() const = 0;
};

/// Throws InputError if the address cannot be bound.
std::unique_ptr<HttpServer> serve_http(const ListenAddress& address, HttpServer::Handler handler);

} // namespace kernhost
