#include "app/bundle/app.hpp"

#include "core/error.hpp"

#include <nlohmann/json.hpp>

namespace kernhost {
namespace {

constexpr int manifest_version = 1;

} // namespace

App::App(AppLayout unpacked) : layout(std::move(unpacked)) {
    try {
        const auto manifest = nlohmann::json::parse(read_file(layout.manifest()));
        if (manifest.at("version") != manifest_version) throw Error("it is of another version");
        pipeline = manifest.at("pipeline").get<std::string>();
        device = manifest.at("device");
    } catch (const std::exception& error) {
        throw InputError("the unpacked app cannot be used ({}); delete {} and start again",
                         std::string_view(error.what()), layout.root.string());
    }
}

} // namespace kernhost
