#pragma once

#include "core/immovable.hpp"
#include "core/library_search.hpp"

namespace kernhost {

/// Names stretches of a thread's work for Nsight, through NVTX. With no profiler it loads nothing.
class ProfilerRanges {
public:
    class Range : Immovable {
    public:
        explicit Range(int (*pop)()) : pop_(pop) {}
        ~Range() {
            if (pop_ != nullptr) pop_();
        }

    private:
        int (*pop_)();
    };

    explicit ProfilerRanges(const LibrarySearch& libraries);

    /// An empty name makes none.
    [[nodiscard]] Range range(const std::string& name) const {
        if (push_ == nullptr || name.empty()) return Range(nullptr);
        push_(name.c_str());
        return Range(pop_);
    }

private:
    int (*push_)(const char*) = nullptr;
    int (*pop_)() = nullptr;
};

} // namespace kernhost
