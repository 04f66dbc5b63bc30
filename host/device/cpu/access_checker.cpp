#include "device/cpu/access_checker.hpp"

#include "core/text.hpp"

#include <algorithm>

namespace kernhost::cpu {
namespace {

constexpr std::size_t most_recent_regions = 16;
constexpr std::size_t most_calls_shown = 8;
constexpr DevicePtr lowest_real_address = 65536;

/// What a frame pointer points to, on both processors.
struct FrameRecord {
    const FrameRecord* caller;
    DevicePtr return_address;
};

DevicePtr address_of(const volatile void* pointer) { return reinterpret_cast<DevicePtr>(pointer); }

bool is_dynamic_shared(const ElfSymbol& variable) {
    return variable.name.starts_with("__kernhost::dynamic_shared_bytes()");
}

} // namespace

void AccessChecker::begin(const CheckedModule& module, const Launch& launch, MemoryRange block) {
    module_ = &module;
    launch_ = &launch;
    block_ = block;
    recent_.clear();
}

bool AccessChecker::allows(const kernhost_abi::MemoryAccess& access, MemoryRange stack) {
    const MemoryRange wanted{address_of(access.address), access.bytes};
    const auto holds_it = [wanted](MemoryRange range) { return range.holds(wanted); };
    // Below the frame of the check itself, the stack holds nothing of the kernel's.
    if (holds_it(stack) && wanted.start > address_of(access.frame)) return true;
    if (std::ranges::any_of(recent_, holds_it)) return true;
    const MemoryRange arguments{address_of(launch_->arguments.data()), launch_->arguments.size()};
    if (!access.writes && (holds_it(block_) || holds_it(arguments) || holds_it(module_->extent())))
        return true;

    const auto nearest = nearest_region(wanted, address_of(access.anchor));
    if (nearest && holds_it(nearest->range)) {
        if (recent_.size() == most_recent_regions) recent_.pop_back();
        recent_.insert(recent_.begin(), nearest->range);
        return true;
    }
    const auto from_stack = stack.distance_to(wanted.start);
    const bool local = from_stack < stack.bytes &&
                       (!nearest || from_stack < nearest->range.distance_to(wanted.start));
    refuse(
        formatted("out-of-bounds {} of {} {}", std::string_view(access.writes ? "write" : "read"),
                  counted(wanted.bytes, "byte"),
                  local ? "outside the thread's local memory" : position_of(wanted.start, nearest)),
        access.frame, stack);
    return false;
}

std::optional<AccessChecker::Region> AccessChecker::nearest_region(MemoryRange wanted,
                                                                   DevicePtr anchor) const {
    std::optional<Region> nearest;
    const auto consider = [&](Region region) {
        if (!nearest || region.range.holds(wanted) ||
            region.range.distance_to(wanted.start) < nearest->range.distance_to(wanted.start))
            nearest = region;
    };
    for (const auto& variable : module_->thread_variables()) {
        const auto bytes = is_dynamic_shared(variable) ? launch_->shared_bytes : variable.size;
        consider({{anchor + variable.offset, bytes}, &variable});
    }
    if (const auto allocation = nearest_allocation(wanted)) consider({*allocation});
    return nearest;
}

std::string AccessChecker::position_of(DevicePtr address, std::optional<Region> nearest) {
    if (address < lowest_real_address) return formatted("at offset {} of a null pointer", address);
    const auto reach =
        nearest && nearest->variable != nullptr ? kernhost_abi::shared_spacing : allocation_gap;
    if (!nearest || nearest->range.distance_to(address) > reach) {
        return formatted("at address {:#x}, far from every allocation; the index is wild, or the "
                         "memory may have been freed or be the host's",
                         address);
    }
    const auto offset = static_cast<std::ptrdiff_t>(address - nearest->range.start);
    const auto size = counted(nearest->range.bytes, "byte");
    if (nearest->variable == nullptr)
        return formatted("at offset {} of an allocation of {}", offset, size);
    if (is_dynamic_shared(*nearest->variable)) {
        return formatted("at offset {} of dynamic shared memory, of which the launch has {}",
                         offset, size);
    }
    const auto& name = nearest->variable->name; // As in "blur(float*)::tile".
    return formatted("at offset {} of the shared variable '{}', which has {}", offset,
                     name.substr(name.rfind(':') + 1), size);
}

void AccessChecker::refuse(std::string cause, const void* frame, MemoryRange stack) {
    cause_ = std::move(cause);
    returns_.clear();
    for (const auto* record = static_cast<const FrameRecord*>(frame);
         returns_.size() < most_calls_shown && stack.holds({address_of(record), sizeof *record}) &&
         module_->extent().holds({record->return_address, 1});
         record = record->caller) {
        returns_.push_back(record->return_address);
    }
}

std::string AccessChecker::report(std::string_view where) const {
    auto places = module_->places_of(returns_);
    if (places.empty()) {
        return formatted(
            "{} ({})\n  the line is unknown; finding it takes addr2line, from binutils", cause_,
            where);
    }
    // The mistake is in the user's own line, not in the shipped header that it called.
    auto own = std::ranges::find_if(
        places, [](const auto& place) { return !place.starts_with("kernhost/"); });
    if (own == places.end()) own = places.begin();
    auto message = formatted("{}: {} ({})", *own, cause_, where);
    if (own != places.begin()) message += formatted("\n  inside {}", places.front());
    while (++own != places.end()) message += formatted("\n  called from {}", *own);
    return message;
}

} // namespace kernhost::cpu
