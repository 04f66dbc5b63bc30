#pragma once

#include "execution/program.hpp"

#include <list>

namespace kernhost {

/// One lane's programs, by the number of their segment's first stage.
class ProgramCache {
public:
    /// The one that fits the batch, if there is one.
    Program* find(std::size_t segment, const Batch& batch);
    /// If there is no room, the segment's least recently used program goes.
    Program& add(std::size_t segment, std::unique_ptr<Program> program);
    [[nodiscard]] bool has_room(std::size_t segment) const;
    void forget_uses_of(const Buffer& buffer);

private:
    /// Each list has its most recently used entry first.
    std::map<std::size_t, std::list<std::unique_ptr<Program>>> programs_;
};

} // namespace kernhost
