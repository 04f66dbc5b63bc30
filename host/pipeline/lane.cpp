#include "pipeline/lane.hpp"

#include <algorithm>

namespace kernhost {
namespace {

// A folder of pictures can bring a new size with every frame.
constexpr std::size_t max_shapes_for_a_name = 16;
constexpr std::size_t max_programs_for_a_segment = 64;

} // namespace

Lane::Lane(DeviceResources resources, std::shared_ptr<Stream> stream)
    : resources_(std::move(resources)), queue_(std::move(stream)),
      done_(resources_.device->make_event()) {}

Event& Lane::stage_event(std::size_t stage) {
    auto& event = stage_events_[stage];
    if (!event) event = resources_.device->make_event();
    return *event;
}

Array Lane::array(const std::string& name, const Shape& shape, DType dtype, MemoryKind kind) {
    auto& arrays = arrays_[name];
    const auto found = std::ranges::find_if(
        arrays, [&](const Array& array) { return array.shape == shape && array.dtype == dtype; });
    if (found != arrays.end()) {
        arrays.splice(arrays.begin(), arrays, found);
        return arrays.front();
    }
    auto& pool = kind == MemoryKind::pinned ? resources_.pinned : resources_.memory;
    auto made = arrays.emplace_front(allocate_array(*pool, shape, dtype));
    if (made.bytes() > 0) {
        run_operation(stream(), {Fill{made.address, made.bytes()}, {{made.buffer}}});
    }
    if (arrays.size() > max_shapes_for_a_name) {
        forget_uses_of(*arrays.back().buffer);
        arrays.pop_back();
    }
    return made;
}

bool Lane::owns(const Buffer& buffer) const {
    return std::ranges::any_of(arrays_ | std::views::values | std::views::join,
                               [&](const Array& array) { return array.buffer.get() == &buffer; });
}

void Lane::release_kept_arrays() {
    for (auto& [name, arrays] : arrays_) {
        std::erase_if(arrays, [&](const Array& array) {
            const bool kept = array.buffer->held();
            if (kept) {
                forget_uses_of(*array.buffer);
            } else {
                array.buffer->stop_sharing();
            }
            return kept;
        });
    }
}

void Lane::join_arrays() {
    for (const auto& [name, arrays] : arrays_) {
        for (const auto& array : arrays) array.buffer->begin_use(stream(), Access::write);
    }
}

void Lane::forget_uses_of(const Buffer& buffer) {
    for (auto& [model, bound] : models_) bound.tied.erase(&buffer);
    for (auto& [segment, programs] : programs_) {
        std::erase_if(programs, [&](const auto& program) { return program->uses(buffer); });
    }
}

Program* Lane::find_program(std::size_t segment, const Batch& batch) {
    auto& programs = programs_[segment];
    const auto found =
        std::ranges::find_if(programs, [&](const auto& program) { return program->fits(batch); });
    if (found == programs.end()) return nullptr;
    if ((*found)->is_outdated()) {
        programs.erase(found);
        return nullptr;
    }
    programs.splice(programs.begin(), programs, found);
    return programs.front().get();
}

Program& Lane::add_program(std::size_t segment, std::unique_ptr<Program> program) {
    auto& programs = programs_[segment];
    if (programs.size() == max_programs_for_a_segment) programs.pop_back();
    return *programs.emplace_front(std::move(program));
}

bool Lane::has_room_for_program(std::size_t segment) const {
    const auto programs = programs_.find(segment);
    return programs == programs_.end() || programs->second.size() < max_programs_for_a_segment;
}

void Lane::forget_programs_for(const SourceState& source) {
    for (auto& [segment, programs] : programs_) {
        std::erase_if(programs, [&](const auto& program) { return program->is_tied_to(source); });
    }
}

void Lane::add_model(const Model& model, const Lane* earlier) {
    auto& runner = models_[&model].runner;
    if (runner) return;
    if (earlier != nullptr && earlier->models_.contains(&model)) {
        runner = earlier->models_.at(&model).runner;
        return;
    }
    runner = model.make_runner(stream());
}

void Lane::share_model_arrays(const Lane& earlier) {
    for (auto& [model, bound] : models_) {
        const auto theirs = earlier.models_.find(model);
        if (theirs == earlier.models_.end()) continue;
        for (const auto& [name, arrays] : earlier.arrays_) {
            for (const auto& array : arrays) {
                if (!theirs->second.tied.contains(array.buffer.get())) continue;
                bound.tied.insert(array.buffer.get());
                auto& own = arrays_[name];
                if (std::ranges::find(own, array) == own.end()) own.push_back(array);
            }
        }
    }
}

} // namespace kernhost
