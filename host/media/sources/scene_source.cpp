#include "media/sources/scene_source.hpp"

#include "core/error.hpp"
#include "core/uri.hpp"
#include "media/image/image_uploader.hpp"

#include <charconv>
#include <limits>

namespace kernhost {
namespace {

constexpr int min_side = 16;
constexpr int max_objects = 1000;

class SceneSource final : public Source {
public:
    SceneSource(const SceneOptions& options, const DeviceResources& resources)
        : options_(options), uploader_(resources),
          info_{.frame_count = options.frames,
                .description =
                    formatted("a generated scene, {}x{}", options.width, options.height)} {}

    [[nodiscard]] const SourceInfo& info() const override { return info_; }

    std::optional<SourceFrame> read() override {
        if (next_ >= options_.frames) return std::nullopt;
        auto image = uploader_.host_image({.width = options_.width, .height = options_.height});
        render_scene(options_, next_, image.buffer->host(), image.layout.plane(0).pitch);
        const auto time = static_cast<double>(next_++) / info_.frame_rate;
        return SourceFrame{.image = uploader_.upload(std::move(image)), .time = time};
    }

    void skip(std::int64_t count, double /*time*/) override { next_ = count; }

private:
    SceneOptions options_;
    ImageUploader uploader_;
    SourceInfo info_;
    std::int64_t next_ = 0;
};

struct Setting {
    std::string_view uri;
    std::string_view name;
    std::string_view text;

    template <class Number>
    [[nodiscard]] Number value(Number least,
                               Number most = std::numeric_limits<Number>::max()) const {
        Number number{};
        const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
        if (error != std::errc{} || end != text.end() || number < least || number > most) {
            const auto limits = most == std::numeric_limits<Number>::max()
                                    ? formatted("of {} or more", least)
                                    : formatted("from {} to {}", least, most);
            throw InputError("{}: {} must be a whole number {}, not '{}'", uri, name, limits, text);
        }
        return number;
    }
};

} // namespace

SceneOptions parse_scene_uri(std::string_view uri) {
    SceneOptions options;
    for (const auto& [name, value] : options_in(uri.substr(scene_scheme.size()), ',')) {
        const Setting setting{.uri = uri, .name = trimmed(name), .text = trimmed(value)};
        if (setting.name.empty() && setting.text.empty()) continue;
        if (setting.name == "width") {
            options.width = setting.value(min_side, max_picture_side);
        } else if (setting.name == "height") {
            options.height = setting.value(min_side, max_picture_side);
        } else if (setting.name == "frames") {
            options.frames = setting.value<std::int64_t>(1);
        } else if (setting.name == "objects") {
            options.objects = setting.value(0, max_objects);
        } else if (setting.name == "seed") {
            options.seed = setting.value<std::uint64_t>(0);
        } else {
            const std::vector<std::string> known = {"frames", "width", "height", "objects", "seed"};
            throw InputError("{}: the scene has no option '{}'{}", uri, setting.name,
                             suggestion(setting.name, known));
        }
    }
    return options;
}

std::unique_ptr<Source> open_scene(const SceneOptions& options, const DeviceResources& resources) {
    return std::make_unique<SceneSource>(options, resources);
}

} // namespace kernhost
