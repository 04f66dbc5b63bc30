#include "core/error.hpp"
#include "core/secrets.hpp"
#include "core/written_secrets.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

using namespace kernhost;
using Catch::Matchers::ContainsSubstring;

TEST_CASE("a password is masked however the URL is mistyped", "[secrets]") {
    for (const std::string start : {"rtsp://", "rtsp:/", "rtsp//", "rtps://", "rtsp:///", "rtsp;//",
                                    "RTSP:\\\\", "rtsp: //", "//", "rtsp/", "job/rtsp:/", ""}) {
        for (const std::string password : {"Zq7", "Z@q7", "Z/q7", "Z#q7", "Z:q7", "Z?q7", "747"}) {
            CAPTURE(start, password);
            CHECK(mask_uris(formatted("'{}admin:{}@gate:554/1': no", start, password)) ==
                  formatted("'{}admin:***@gate:554/1': no", start));
        }
        const std::vector<std::string> words{start + "admin:Z q7@gate"};
        CHECK_THAT(mask_arguments(words).front(), ContainsSubstring("****@gate"));
    }
    CHECK(mask_uris("rtsp:admin:Zq7@gate") == "rtsp:***@gate");
    CHECK(mask_uris("at rtsp://admin:Z q7@gate/1 now") == "at rtsp://admin:***@gate/1 now");
    CHECK(mask_uris("http:/gate/v?fps=5&token=Zq7&a=b c") == "http:/gate/v?fps=5&token=***&a=b c");
    CHECK(mask_uris(R"(gts:a user-pw="Z q7" ! b)") == "gts:a user-pw=*** ! b");
    CHECK(without_credentials("rtsp://admin:Zq7") == "rtsp://admin:***");
    CHECK(without_credentials("rtsp:///admin:Zq7@gate") == "rtsp:///admin:***@gate");
}

TEST_CASE("text with no secret is left as it is", "[secrets]") {
    for (const auto* text :
         {"rtsp://gate:554/1: no answer; ask bob@example.com", "rtsp://gate: an '@' is %40",
          "rtsp://me:${PW}@gate/a@b", "rtsp://${file:/run/both}@gate:${PORT}/1", "http://[::1]:80",
          "[rtsp://a:${A}@b,rtsp://c:${C}@d]", "http://gate/?token=***: refused", "key=a.pem",
          "clips/cam:1@gate/a.png", "cam:1@2x.mp4", "12:00@gate", "y = x[a:b]@w", "s.py:3: a@b",
          "mailto:bob@example.com", "gst:a pw=${PW} ! b", "scene:frames=3", ""}) {
        CHECK(mask_uris(text) == text);
    }
}

TEST_CASE("settings and arguments lose their secrets", "[secrets]") {
    CHECK(mask_settings("mail.password=Z q7") == "mail.password=***");
    CHECK(mask_settings("  api_key: Zq7") == "  api_key: ***");
    CHECK(mask_settings("sorted(a, key=len)") == "sorted(a, key=len)");
    const std::vector<std::string> words{"--set=a.token=Zq7", "--source", "rtsp://me:Z", "q7@gate"};
    CHECK(joined(mask_arguments(words), " ") == "--set=a.token=*** --source rtsp://me:* **@gate");
    CHECK(hide_quoted_arguments("'q7@gate' is extra", words) == "'***@gate' is extra");
    CHECK(hide_quoted_secrets("has no key 'q7@gate'", "- {uri: rtsp://me:Z,q7@gate}") ==
          "has no key '***@gate'");
}

TEST_CASE("a mistyped URL is not taken for a path", "[secrets]") {
    CHECK_THROWS_WITH(refuse_mistyped_uri("me:Z q7@hub/t"), ContainsSubstring("me:***@hub/t: "));
    CHECK_THROWS_AS(refuse_mistyped_uri("mqtt:/hub/t"), InputError);
    for (const auto* path : {"http/a.jsonl", "./me:1@hub/", "a b.jsonl?rotate=1h&keep=2", "-"}) {
        CHECK_NOTHROW(refuse_mistyped_uri(path));
    }
}
