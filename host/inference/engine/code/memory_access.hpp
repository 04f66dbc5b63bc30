#pragma once

#include "inference/engine/code/index.hpp"
#include "inference/engine/plan/layout.hpp"

namespace kernhost::engine {

/// One of the elements that a thread works on.
struct Lane {
    Position position;
    Condition wanted;
    /// A name or a literal, for a store.
    std::string value;
};

/// Writes a function's loads and stores. Neighbouring elements share one of up to 16 bytes.
class MemoryAccess {
public:
    /// `pointers` are the regions that the kernel gets, which this adds to.
    MemoryAccess(const Layout& layout, std::vector<std::size_t>& pointers, Statements& code,
                 Indexer& indexer)
        : layout_(layout), pointers_(pointers), code_(code), indexer_(indexer) {}

    /// Gives zero where the element is not wanted.
    std::string load(const Storage& storage, const Position& position, const Condition& wanted);
    /// Halves and an output's floats are always `watched`.
    void store(const Storage& storage, std::span<const Lane> lanes, bool must_be_finite = false);
    /// A pointer to these elements, if they are 16 adjacent and aligned bytes.
    std::optional<std::string> address(const Storage& storage, std::span<const Position> positions);

    /// A statement that notes in `faults` whether the value is not finite in that float type.
    static std::string watched(DType dtype, const std::string& value);
    /// A uint4, uint2 or unsigned that holds these values as elements of that float type.
    static std::string packed(DType dtype, std::span<const std::string> values);

private:
    [[nodiscard]] Index offset(const Storage& storage, const Position& position) const;
    /// The most elements of a vector whose start moves with `offset` and is always aligned.
    [[nodiscard]] std::int64_t widest_vector(const Storage& storage, const Index& offset) const;
    /// How many of the first offsets make one aligned vector.
    [[nodiscard]] std::size_t vector_at(const Storage& storage,
                                        std::span<const Index> offsets) const;
    std::string pointer(const Storage& storage, const Index& offset);

    const Layout& layout_;
    std::vector<std::size_t>& pointers_;
    Statements& code_;
    Indexer& indexer_;
};

} // namespace kernhost::engine
