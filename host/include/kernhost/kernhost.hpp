// kernhost for C++17 and later: a header-only wrapper over <kernhost/kernhost.h>.
#pragma once

#include <kernhost/kernhost.h>

#include <exception>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace kh {

class Error : public std::runtime_error {
public:
    Error(const char* message, int status) : std::runtime_error(message), status_(status) {}

    /// 2 for wrong input, 1 for any other failure.
    [[nodiscard]] int status() const noexcept { return status_; }

private:
    int status_;
};

/// Names and values, as for kh_option: {{"source", "people.mp4"}, {"set", "detect.conf=0.5"}}.
using Options = std::vector<std::pair<std::string, std::string>>;

class Pipeline {
public:
    /// Loads and compiles a pipeline file, or a shipped pipeline by name. Throws kh::Error.
    explicit Pipeline(const std::string& pipeline, const Options& options = {}) {
        std::vector<kh_option> plain;
        plain.reserve(options.size());
        for (const auto& [name, value] : options) plain.push_back({name.c_str(), value.c_str()});
        kh_pipeline* opened = nullptr;
        check(kh_pipeline_open(pipeline.c_str(), plain.data(), static_cast<int>(plain.size()),
                               &opened));
        handle_.reset(opened);
    }

    /// Runs the sources to their end, giving `on_record` each record as JSON, on another thread.
    /// Throws kh::Error. If `on_record` throws, the run stops and that exception comes out here.
    void run(const std::function<void(std::string_view)>& on_record = {}) {
        struct Call {
            const std::function<void(std::string_view)>* on_record;
            kh_pipeline* pipeline;
            std::exception_ptr failure;
        } call{&on_record, handle_.get(), nullptr};
        const kh_record_callback forward = [](void* user, const char* record) {
            auto& self = *static_cast<Call*>(user);
            try {
                if (!self.failure) (*self.on_record)(record);
            } catch (...) {
                self.failure = std::current_exception();
                kh_pipeline_stop(self.pipeline);
            }
        };
        check(kh_pipeline_run(handle_.get(), on_record ? forward : nullptr, &call));
        if (call.failure) std::rethrow_exception(call.failure);
    }

    /// Makes run() finish the frames that it has read, and return. Any thread may call it.
    void stop() noexcept { kh_pipeline_stop(handle_.get()); }

private:
    static void check(kh_error* error) {
        const std::unique_ptr<kh_error, void (*)(kh_error*)> owned(error, &kh_error_free);
        if (owned) throw Error(kh_error_message(error), kh_error_status(error));
    }

    std::unique_ptr<kh_pipeline, void (*)(kh_pipeline*)> handle_{nullptr, &kh_pipeline_free};
};

} // namespace kh
