#include "app/embedding/callback_scope.hpp"

#include <algorithm>
#include <utility>

namespace kernhost {
namespace {

thread_local const CallbackScope* innermost = nullptr;

} // namespace

CallbackScope::CallbackScope(const EmbeddedPipeline* pipeline, Callback callback)
    : pipeline_(pipeline), callback_(callback), outer_(std::exchange(innermost, this)) {}

CallbackScope::~CallbackScope() { innermost = outer_; }

Callback CallbackScope::of(const EmbeddedPipeline* pipeline) {
    auto strictest = Callback::none;
    for (const auto* scope = innermost; scope != nullptr; scope = scope->outer_) {
        if (scope->pipeline_ == pipeline || scope->pipeline_ == nullptr) {
            strictest = std::max(strictest, scope->callback_);
        }
    }
    return strictest;
}

} // namespace kernhost
