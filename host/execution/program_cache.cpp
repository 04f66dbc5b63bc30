#include "execution/program_cache.hpp"

#include <algorithm>

namespace kernhost {
namespace {

// A folder of pictures can bring a new size with every frame.
constexpr std::size_t max_programs_for_a_segment = 64;

} // namespace

Program* ProgramCache::find(std::size_t segment, const Batch& batch) {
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

Program& ProgramCache::add(std::size_t segment, std::unique_ptr<Program> program) {
    auto& programs = programs_[segment];
    if (programs.size() == max_programs_for_a_segment) programs.pop_back();
    return *programs.emplace_front(std::move(program));
}

bool ProgramCache::has_room(std::size_t segment) const {
    const auto programs = programs_.find(segment);
    return programs == programs_.end() || programs->second.size() < max_programs_for_a_segment;
}

void ProgramCache::forget_uses_of(const Buffer& buffer) {
    for (auto& [segment, programs] : programs_) {
        std::erase_if(programs, [&](const auto& program) { return program->uses(buffer); });
    }
}

} // namespace kernhost
