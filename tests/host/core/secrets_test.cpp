#include "core/error.hpp"
#include "core/secrets.hpp"
#include "core/uri.hpp"
#include "support/scoped_variable.hpp"
#include "support/temporary_folder.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

using namespace kernhost;
using namespace kernhost::testing;
using Catch::Matchers::ContainsSubstring;

TEST_CASE("a secret is escaped for its place in the URI") {
    const ScopedVariable secret("SECRET", "a@b:c/ \"!%");
    const ScopedVariable both("BOTH", "me:x:y");
    const ScopedVariable url("URL", "rtsp://me:pw@gate/1?a=b");
    const std::string encoded = "a%40b%3Ac%2F%20%22%21%25";

    CHECK(expand_secrets("rtsp://me:${SECRET}@gate/1") == "rtsp://me:" + encoded + "@gate/1");
    CHECK(expand_secrets("http://gate/1?a=1&t=${SECRET}") == "http://gate/1?a=1&t=" + encoded);
    CHECK(expand_secrets("rtsp://${BOTH}@gate") == "rtsp://me:x%3Ay@gate");
    CHECK(expand_secrets("${URL}") == "rtsp://me:pw@gate/1?a=b");
    CHECK(expand_secrets("gst:a pw=${SECRET} ! b") == R"(gst:a pw=a@b:c/\ \"\!% ! b)");
    CHECK(expand_secrets("gst:a location=rtsp://me:${SECRET}@gate ! b") ==
          "gst:a location=rtsp://me:" + encoded + "@gate ! b");
    CHECK(expand_secrets("rtsp://me:pa$s@gate") == "rtsp://me:pa$s@gate");
    CHECK(percent_decoded(encoded + "%zz%4") == "a@b:c/ \"!%%zz%4");
}

TEST_CASE("a secret comes from a file, less its line end") {
    const TemporaryFolder folder;
    const auto file = folder.path() / "password";
    write_file_atomically(file, "p w\r\n");
    CHECK(expand_secrets("mqtt://me:${file:" + file.string() + "}@hub") == "mqtt://me:p%20w@hub");
}

TEST_CASE("a missing secret is named") {
    CHECK_THROWS_AS(expand_secrets("${KERNHOST_UNSET}"), InputError);
    CHECK_THROWS_WITH(expand_secrets("${KERNHOST_UNSET}"), ContainsSubstring("KERNHOST_UNSET"));
    CHECK_THROWS_WITH(expand_secrets("${file:/no/such}"), ContainsSubstring("/no/such"));
    CHECK_THROWS_WITH(expand_secrets("rtsp://a:${B@c"), ContainsSubstring("closing brace"));
    CHECK_THROWS_WITH(expand_secrets("${a b}"), ContainsSubstring("${NAME}"));
}

TEST_CASE("a URI is shown without its credentials") {
    for (const auto* uri :
         {"rtsp://me:pw@gate:554/1", "rtsp://me@gate:554/1", "rtsp://me:p@s/s?#w d@gate:554/1",
          "rtsp://me:12/3@gate:554/1", "rtsp://me:p/?a=b@gate:554/1", "rtsp://me:key=1@gate:554/1",
          "rtsp://me:${file:/run/pw}@gate:554/1"}) {
        CHECK(without_credentials(uri) == "rtsp://gate:554/1");
    }
    CHECK(without_credentials("http://gate:80/v?user=a@b.org&Password=x&fps=5") ==
          "http://gate:80/v?user=***&Password=***&fps=5");
    CHECK(without_credentials("rtsp://gate/user=a_password=b_channel=1") == "rtsp://gate/user=***");
    CHECK(without_credentials(
              R"(gst:a location=rtsp://me:pw@gate/1 user-pw = "x & y" key=a\ b n=1 ! c@d)") ==
          "gst:a location=rtsp://gate/1 user-pw =*** key=*** n=1 ! c@d");
    for (const auto* plain : {"clips/key=1@2x.mp4", "http://gate/a@b", "rtsp://[::1]:554/1", ""}) {
        CHECK(without_credentials(plain) == plain);
    }
}

TEST_CASE("a library's message loses the secrets that it repeats") {
    const ScopedVariable secret("SECRET", "s e/c");
    CHECK(hide_secrets("'s e/c' at s%20e%2Fc", "http://gate/${SECRET}") == "'***' at ***");
    CHECK(hide_secrets("bad p@w, t0k", "http://me:p%40w@gate/?token=t0k") == "bad ***, ***");
    CHECK(hide_secrets("cannot set x y", R"(gst:a user-pw="x y")") == "cannot set ***");
    CHECK(hide_secrets("cannot greet ann", "gst:a user-id=ann") == "cannot greet ***");
    CHECK(hide_secrets("as it was", "${KERNHOST_UNSET}") == "as it was");
}
