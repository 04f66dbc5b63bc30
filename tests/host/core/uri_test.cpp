#include "core/uri.hpp"

#include <catch2/catch_test_macros.hpp>

namespace kernhost {
namespace {

std::string shown(std::string_view url) {
    const auto parts = parts_of(url);
    return parts.user + "|" + parts.password + "|" + parts.host + "|" +
           parts.port.value_or("none") + "|" + parts.path;
}

TEST_CASE("a URL comes apart even if its password is not escaped", "[uri]") {
    CHECK(shown("mqtt://broker") == "||broker|none|");
    CHECK(shown("mqtt://me:a%40b@[::1]:1883/a/b") == "me|a@b|::1|1883|a/b");
    CHECK(shown("mqtt://me:a/b@c?d@broker/topic") == "me|a/b@c?d|broker|none|topic");
    CHECK(shown("mqtt://broker/cameras@home") == "||broker|none|cameras@home");
    CHECK(shown("rtsp://me@camera:554/live?to=a@b") == "me||camera|554|live?to=a@b");
    CHECK(scheme_of("RTSP+udp://camera") == "rtsp+udp");
    CHECK(scheme_of("out/records.jsonl").empty());
}

TEST_CASE("an option's value runs from its first equals sign", "[uri]") {
    const auto options = options_in("key=a=b&flag");
    REQUIRE(options.size() == 2);
    CHECK(options[0].name + " " + options[0].value == "key a=b");
    CHECK(options[1].name + " " + options[1].value == "flag ");
}

} // namespace
} // namespace kernhost
