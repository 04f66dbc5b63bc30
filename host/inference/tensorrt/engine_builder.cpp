#include "inference/tensorrt/engine_builder.hpp"

#include "core/error.hpp"
#include "core/file_stamp.hpp"
#include "core/hang_detector.hpp"
#include "core/hash.hpp"
#include "core/log.hpp"
#include "device/jetson.hpp"
#include "inference/tensorrt/store.hpp"

#include <algorithm>
#include <condition_variable>
#include <cstdio>
#include <thread>

namespace kernhost::tensorrt {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// Raised when the same model and options should give another engine, or its file changes form.
constexpr std::string_view cache_version = "1";
constexpr std::size_t max_cached_engines = 32;
/// Each lane holds the memory for the largest batch. A larger one runs in parts.
constexpr std::int64_t jetson_batch = 4;
constexpr std::int64_t desktop_batch = 16;
constexpr std::size_t max_workspace_bytes = std::size_t{2} << 30;

/// Says every half minute that a build is still going on.
class Progress : Immovable {
public:
    explicit Progress(const std::string& name)
        : reporter_([this, name](const std::stop_token& stop) {
              std::mutex mutex;
              std::unique_lock lock(mutex);
              std::condition_variable_any never;
              while (!never.wait_for(lock, stop, 30s, [&] { return stop.stop_requested(); })) {
                  log::info("still building the engine for {} ({} s)", name, seconds());
              }
          }) {}

    [[nodiscard]] std::int64_t seconds() const { return (Clock::now() - start_) / 1s; }

private:
    Clock::time_point start_ = Clock::now();
    std::jthread reporter_;
};

bool is_free(std::int64_t size) { return size < 0; }

std::string ranges_text(std::span<const abi::InputRange> ranges) {
    std::string text;
    for (const auto& range : ranges) {
        text += formatted(", {} from {} to {}", std::string_view(range.name),
                          shape_text(shape_of(range.least)), shape_text(shape_of(range.most)));
    }
    return text;
}

std::shared_ptr<Engine> open_cached(const Platform& platform, const fs::path& file) {
    std::error_code ignored;
    if (!fs::exists(file, ignored)) return nullptr;
    try {
        auto engine = std::make_shared<Engine>(
            platform, EngineFile(std::make_shared<std::string>(read_file(file))));
        // Access times are often not kept, so the time of writing stands for the last use.
        fs::last_write_time(file, fs::file_time_type::clock::now(), ignored);
        log::debug("using the engine {}", file.string());
        return engine;
    } catch (const Error& error) {
        log::warning("{} {}", file.string(), std::string_view(error.what()));
        return nullptr;
    }
}

void keep(const fs::path& file, std::string_view bytes) {
    write_file_atomically(file, bytes, Durability::power_cut);
    std::vector<std::pair<fs::file_time_type, fs::path>> engines;
    for (const auto& entry : fs::directory_iterator(file.parent_path())) {
        const auto& path = entry.path();
        if (path.extension() == ".engine") engines.emplace_back(entry.last_write_time(), path);
        // Only the holder of the lock writes here, so this one's writer was killed.
        if (path.filename().native().starts_with(".partial-")) fs::remove(path);
    }
    std::ranges::sort(engines, std::greater{});
    for (auto old = max_cached_engines; old < engines.size(); ++old) {
        // A board with no battery may start with its clock in the past.
        if (engines[old].second != file) fs::remove(engines[old].second);
    }
    log::info("the engine is kept as {}", file.string());
}

} // namespace

EngineBuilder::EngineBuilder(Platform platform, ModelRequest request)
    : platform_(std::move(platform)), request_(std::move(request)),
      outline_(graph::OnnxFile(request_.file, request_.bytes)) {
    Hasher hash;
    hash.add(*request_.bytes);
    for (const auto& name : outline_.weight_files) {
        const auto stamp = stamp_of(request_.file.parent_path() / name);
        hash.add(formatted("{} {}", stamp.size, stamp.changed_nanoseconds));
    }
    hash_ = hash.hex();

    const auto major = platform_.library->release().major;
    for (auto* tensors : {&outline_.info.inputs, &outline_.info.outputs}) {
        for (auto& tensor : *tensors) {
            // The parser narrows them.
            if (major < 9 && tensor.dtype == DType{'i', 8}) tensor.dtype = dtypes::int32;
        }
    }
    if (major >= 11 && request_.precision == Precision::fp16 && !outline_.has_half_precision) {
        log::warning("{} runs in tf32: for fp16, TensorRT {} needs it exported in half precision",
                     request_.file.filename().string(), major);
    }
}

std::shared_ptr<Engine> EngineBuilder::usual_engine() const {
    // Ultralytics stores the size that it exported for, and the stride that every size must keep.
    const auto& metadata = outline_.info.metadata;
    const auto stored = [&](const char* key) {
        return metadata.contains(key) ? metadata.at(key).c_str() : "";
    };
    int height = 0;
    int width = 0;
    int stride = 0;
    // NOLINTBEGIN(bugprone-unchecked-string-to-number-conversion): five digits cannot overflow.
    const bool has_hint = std::sscanf(stored("imgsz"), "[%5d, %5d]", &height, &width) == 2 &&
                          std::sscanf(stored("stride"), "%5d", &stride) == 1 && stride > 0 &&
                          std::min(height, width) >= stride;
    // NOLINTEND(bugprone-unchecked-string-to-number-conversion)

    std::vector<Shape> least;
    std::vector<Shape> most;
    for (const auto& input : outline_.info.inputs) {
        auto& low = least.emplace_back(input.shape);
        if (!low.empty() && is_free(low[0])) low[0] = 1;
        auto& high = most.emplace_back(low);
        if (has_hint && low.size() == 4 && is_free(low[2]) && is_free(low[3])) {
            low[2] = low[3] = stride;
            high[2] = height;
            high[3] = width;
        }
        if (std::ranges::any_of(low, is_free)) return nullptr;
    }
    return cached_or_built(profile_between(least, most));
}

std::shared_ptr<Engine> EngineBuilder::engine_for(const std::vector<Shape>& inputs) const {
    return cached_or_built(profile_between(inputs, inputs));
}

EngineBuilder::Profile EngineBuilder::profile_between(std::vector<Shape> least,
                                                      std::vector<Shape> most) const {
    const auto& inputs = outline_.info.inputs;
    bool has_batch_axis = true;
    for (std::size_t input = 0; input < inputs.size(); ++input) {
        has_batch_axis = has_batch_axis && !most[input].empty() &&
                         is_free(inputs[input].shape[0]) && most[input][0] == most[0][0];
    }
    Profile profile;
    for (std::size_t input = 0; input < inputs.size(); ++input) {
        if (std::ranges::none_of(inputs[input].shape, is_free)) continue;
        auto usual = most[input];
        if (has_batch_axis) {
            least[input][0] = usual[0] = 1;
            most[input][0] = is_jetson(platform_.resources.device->info().architecture)
                                 ? jetson_batch
                                 : desktop_batch;
        }
        profile.push_back({inputs[input].name.c_str(), sizes_of(least[input]), sizes_of(usual),
                           sizes_of(most[input])});
    }
    return profile;
}

abi::BuildRequest EngineBuilder::options() const {
    const bool types_decide = platform_.library->release().major >= 11;
    return {.tf32 = request_.precision != Precision::fp32,
            .fp16 = outline_.has_half_precision ||
                    (request_.precision == Precision::fp16 && !types_decide),
            .int8 = outline_.is_quantised};
}

fs::path EngineBuilder::cached_name(const Profile& profile) const {
    const auto allowed = options();
    // An Orin NX and an AGX Orin have one name and architecture, but not as many multiprocessors.
    constexpr int multiprocessor_count = 16;
    Hasher key;
    key.add(cache_version).add(hash_).add(platform_.description()).add(ranges_text(profile));
    key.add(formatted("{} {} {}", allowed.tf32, allowed.fp16,
                      platform_.resources.device->attribute(multiprocessor_count).value_or(0)));
    return store_folder() / (key.hex() + ".engine");
}

std::shared_ptr<Engine> EngineBuilder::cached_or_built(const Profile& profile) const {
    const auto file = cached_name(profile);
    const auto before = stamp_of(file);
    if (auto engine = open_cached(platform_, file)) return engine;

    const HangDetector::Pause building_or_waiting;
    const auto if_possible = [](const auto& step) {
        try {
            step();
            return true;
        } catch (const std::runtime_error& error) {
            log::warning("the engine may not be kept for the next start: {}",
                         std::string_view(error.what()));
            return false;
        }
    };
    FileDescriptor lock;
    const bool is_locked = if_possible([&] { lock = lock_store(); });
    if (stamp_of(file) != before) {
        if (auto engine = open_cached(platform_, file)) return engine;
    }
    try {
        const auto bytes = std::make_shared<const std::string>(build(profile));
        if (is_locked) if_possible([&] { keep(file, *bytes); });
        return std::make_shared<Engine>(platform_, EngineFile(bytes));
    } catch (const Error& error) {
        throw InputError("{}: {}", request_.file.string(), std::string_view(error.what()));
    }
}

std::string EngineBuilder::build(const Profile& profile) const {
    const auto& library = *platform_.library;
    auto& device = *platform_.resources.device;
    const auto path = fs::absolute(request_.file);
    // With the metadata, so that the file can be given as a model too.
    auto bytes = metadata_prefix(outline_.info.metadata);

    auto request = options();
    request.create_builder = library.builder_maker();
    request.create_parser = library.parser_maker();
    request.onnx = request_.bytes->data();
    request.onnx_bytes = request_.bytes->size();
    request.onnx_path = path.c_str();
    request.ranges = profile.data();
    request.range_count = profile.size();
    request.workspace_bytes = std::min(device.memory_amounts().total / 8, max_workspace_bytes);
    request.receiver = &bytes;
    request.receive = [](void* receiver, const void* plan, std::size_t size) {
        static_cast<std::string*>(receiver)->append(static_cast<const char*>(plan), size);
    };

    const auto name = request_.file.filename().string();
    log::info("building an engine for {} with {}, in {}{}. This takes minutes, and is done once",
              name, platform_.description(),
              std::string_view(request.fp16 ? "fp16" : (request.tf32 ? "tf32" : "fp32")),
              ranges_text(profile));
    const Progress progress(name);
    device.bind_thread();
    std::ignore = library.add_plugins(); // The parser names any that it needs and lacks.
    const Complaints complaints;
    if (!library.adapter().build(&request)) {
        throw Error("{} cannot build an engine from it:\n  {}", platform_.description(),
                    complaints.text());
    }
    log::info("built the engine for {} in {} s", name, progress.seconds());
    return bytes;
}

} // namespace kernhost::tensorrt
