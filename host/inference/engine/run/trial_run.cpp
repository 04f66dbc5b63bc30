#include "inference/engine/run/trial_run.hpp"

#include "core/log.hpp"

namespace kernhost::engine {

TrialRun::TrialRun(const LoadedPlan& plan, const DeviceResources& resources,
                   std::shared_ptr<Stream> stream, std::span<const HostTensor> inputs,
                   std::int64_t frames)
    : device_(resources.device), stream_(std::move(stream)),
      workspace_{.frames = frames,
                 .scratch = allocate_scratch(resources, plan.scratch_bytes * frames, stream_),
                 .failed_frames = allocate_flags(resources, frames),
                 .failed_steps = allocate_flags(resources, plan.layers.size())} {
    const auto rows_of = [&](const auto& tensor) {
        const Shape shape{frames, graph::element_count(tensor.shape)};
        auto array = allocate_array(*resources.memory, shape, tensor.dtype);
        run_operation(stream_, {Fill{array.address, array.bytes()}, {{array.buffer}}});
        return array;
    };
    for (const auto& output : plan.outputs) workspace_.outputs.push_back(rows_of(output));
    for (const auto& input : inputs) {
        const auto& array = workspace_.inputs.emplace_back(rows_of(input));
        for (std::int64_t frame = 0; frame < frames; ++frame)
            write(array.row(frame).address, input.bytes);
    }
    operations_ = plan.operations(workspace_);
}

TrialRun::~TrialRun() {
    try {
        stream_->synchronize();
    } catch (const Error& error) {
        log::debug("after trying a plan: {}", std::string_view(error.what()));
    }
}

const Launch& TrialRun::launch(std::size_t step) const {
    return std::get<Launch>(std::get<Command>(operations_[step].work));
}

void TrialRun::run(std::size_t step) {
    stream_->submit(launch(step));
    stream_->synchronize();
}

std::vector<std::byte> TrialRun::read(DevicePtr address, std::size_t size) {
    std::vector<std::byte> bytes(size);
    stream_->submit(Copy{reinterpret_cast<DevicePtr>(bytes.data()), address, size});
    stream_->synchronize();
    return bytes;
}

void TrialRun::write(DevicePtr address, std::span<const std::byte> bytes) {
    stream_->submit(Copy{address, reinterpret_cast<DevicePtr>(bytes.data()), bytes.size()});
    stream_->synchronize();
}

double TrialRun::microseconds(Launch launch) {
    const bool on_gpu = device_->info().kind == DeviceKind::cuda;
    const std::size_t repeats = on_gpu ? 10 : 1;
    launch.follows.clear();
    const auto graph = device_->make_graph(std::vector<Command>(repeats, launch));
    // The first replay warms the caches, and keeps the GPU busy while the others are queued.
    std::vector<std::unique_ptr<Event>> ends(on_gpu ? 4 : 2);
    for (auto& end : ends) {
        end = device_->make_timed_event();
        stream_->submit(*graph);
        stream_->record(*end);
    }
    stream_->synchronize();
    auto least = std::numeric_limits<double>::infinity();
    for (std::size_t replay = 1; replay < ends.size(); ++replay) {
        least = std::min(least, ends[replay]->milliseconds_since(*ends[replay - 1]));
    }
    return least * 1000 / static_cast<double>(repeats);
}

} // namespace kernhost::engine
