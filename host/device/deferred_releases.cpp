#include "device/deferred_releases.hpp"

namespace kernhost {

void DeferredReleases::add(std::unique_ptr<Event> finished, std::shared_ptr<void> object) {
    std::list<Entry> released; // Declared first: an object's destructor may come back here.
    const std::scoped_lock lock(mutex_);
    entries_.push_back({std::move(finished), std::move(object)});
    while (!entries_.empty() && entries_.front().finished->passed()) {
        released.splice(released.end(), entries_, entries_.begin());
    }
}

} // namespace kernhost
