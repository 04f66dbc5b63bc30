// What users write: pipeline files, kernel source and URIs.

#include "compile/includes.hpp"
#include "compile/kernel_scan.hpp"
#include "compile/nvrtc/ptx_entries.hpp"
#include "compile/parameter_types.hpp"
#include "core/secrets.hpp"
#include "core/uri.hpp"
#include "media/sources/cameras/camera_options.hpp"
#include "media/sources/scene_source.hpp"
#include "outputs/live/listen_address.hpp"
#include "outputs/target.hpp"
#include "spec/overrides.hpp"
#include "spec/pipeline_file.hpp"
#include "support/temporary_folder.hpp"
#include "targets.hpp"

#include <nlohmann/json.hpp>

namespace kernhost::fuzzing {

FuzzTarget pipelines() {
    auto folder = std::make_shared<testing::TemporaryFolder>();
    folder->write("own.py");
    folder->write("share/scripts/detect.py");
    const auto run = [folder](const std::string& text) {
        const auto file = folder->path() / "p.yaml";
        const auto snapshot =
            std::make_shared<Snapshot>(SnapshotOptions{.fixed = {{file, file_version(text)}}});
        auto spec = read_pipeline(file, {folder->path()}, snapshot);
        const std::vector setting{text.substr(text.rfind('#') + 1)};
        accepts([&] { apply_settings(spec, setting); });
        for (const auto* script : spec.scripts()) {
            for (const auto& [name, param] : script->params) {
                require(nlohmann::json::accept(param.json), "a param is not JSON");
            }
        }
    };
    return {{R"(version: 1
sources:
  - a.mp4
  - {uri: "rtsp://u:p@gate/1", name: gate, params: {own: {amount: [1, {a: ~}]}}}
stages:
  - &base {script: own.py, params: {amount: 0.5}, on_error: skip}
  - {<<: *base, name: again}
  - every: 3
    when: moving
    stages:
      - {model: m.onnx, inputs: {a: b}, outputs: {c: d}, precision: fp16}
      - script: detect
models: {second: {model: ~/s.onnx, precision: fp32}}
outputs: [o.jsonl, "mqtts://b/t?ca=ca.pem&spool=~/s"]
batching: {size: 2, wait_ms: 5, lanes: 3}
requirements: [numpy]
draw: no
#own.amount=[640, 384])",
             "stages: [script: detect]\n#model.precision=fp16"},
            run};
}

FuzzTarget signatures() {
    const auto run = [](const std::string& text) {
        scan_kernels(text);
        accepts([&] { ptx_entries(text); });
        accepts([&] { parameters_of(text); });
        accepts([&] { function_name_of(text); });
        const auto read = [&](const fs::path& file) {
            return file == "a.cuh" ? std::optional(text) : std::nullopt;
        };
        resolve_includes({.text = text}, read);
    };
    return {{R"source(#include "a.cuh"
#if __has_include(<kernhost/image.cuh>) /* a */ // b \
#endif
namespace a::b { template <class T = V<(1 > 2)>> __global__ void __launch_bounds__(64)
fill(T* __restrict__ out, int (*rows)[4], char c = '"') { R"x(})x"; } }
extern "C" { __global__ void plain(float, unsigned n); })source",
             "void ns::(anonymous namespace)::fill<float, 3>(float const*, unsigned long long, "
             "kh::Image, int (*) [4], __half2 volatile* restrict)",
             ".visible .entry _Z1fPf(\n.param .u64 .ptr .align 8 p0,\n.param .align 16 .b8 "
             "p1[56],\n.param .f32 p2\n)\n{ ret; }"},
            run};
}

FuzzTarget uris() {
    const auto run = [](const std::string& uri) {
        without_credentials(uri);
        percent_decoded(uri);
        names_loopback(uri);
        accepts([&] { parse_listen_address(uri); });
        accepts([&] { parse_scene_uri(std::string(scene_scheme) + uri); });
        accepts([&] { std::ignore = CameraOptions(uri, {"mode"}).number("mode"); });
        if (uri.find("file:") != std::string::npos) return; // It would read whatever it names.
        accepts([&] { hide_secrets("cannot open " + expand_secrets(uri), uri); });
        const Target target(uri);
        if (!target.scheme().empty()) accepts([&] { std::ignore = target.address(1883); });
        accepts([&] { std::ignore = target.count("keep"); });
        accepts([&] { std::ignore = target.bytes("rotate"); });
        accepts([&] { std::ignore = target.seconds("rotate"); });
        target.allow({"keep", "rotate"});
    };
    return {{"mqtts://user:p%40ss@[::1]:8883/a/{source}?token=${PATH}&rotate=1.5h",
             "out/a.jsonl?rotate=100MB&keep=24", "frames=30,width=320,seed=7", "[::1]:8080",
             "csi://0?width=1280&height=720&fps=30&mode=2", "localhost:80",
             R"(gst:rtspsrc location="rtsp://a:b@c/" user-pw=${PATH} ! decodebin)"},
            run};
}

} // namespace kernhost::fuzzing
