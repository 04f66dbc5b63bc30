#include "core/text.hpp"

#include "core/hash.hpp"

#include <catch2/catch_test_macros.hpp>

namespace kernhost {
namespace {

using Words = std::vector<std::string>;

TEST_CASE("split keeps empty parts but the last, and joined puts them back") {
    CHECK(split("a::b:", ':') == Words{"a", "", "b"});
    CHECK(split("", ':').empty());
    CHECK(joined(Words{"", "a", "b"}, ":") == ":a:b");
}

TEST_CASE("trimmed and lower_case leave the rest alone") {
    CHECK(std::string(trimmed(" \ta b\r\n")) == "a b");
    CHECK(trimmed(" \n").empty());
    CHECK(lower_case("CAFÉ.JPG") == "cafÉ.jpg");
}

TEST_CASE("only one of a thing is singular") {
    CHECK(counted(0, "frame") == "0 frames");
    CHECK(counted(1, "frame") == "1 frame");
}

TEST_CASE("natural order compares numbers by value") {
    CHECK(natural_less("frame9", "frame10"));
    CHECK_FALSE(natural_less("frame10", "frame9"));
    CHECK_FALSE(natural_less("frame9", "frame9"));
}

TEST_CASE("a suggestion names the near miss, or else every choice") {
    const Words known{"conf", "iou", "letterbox"};
    CHECK(suggestion("cnof", known) == "; did you mean 'conf'?");
    CHECK(suggestion("Confidence", known) == "; did you mean 'conf'?");
    CHECK(suggestion("threshold", known) == "; choose from: conf, iou, letterbox");
    CHECK(suggestion("conf", {}).empty());
}

TEST_CASE("a hash depends on where its parts are divided") {
    CHECK(content_hash("") == "99aa06d3014798d86001c324468d497f");
    CHECK(Hasher().add("ab").add("c").hex() != Hasher().add("a").add("bc").hex());
}

} // namespace
} // namespace kernhost
