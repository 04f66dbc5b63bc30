#pragma once

#include "app/embedding/c_values.hpp"
#include "app/embedding/callback_scope.hpp"
#include "app/embedding/pushed_run.hpp"
#include "execution/application/application.hpp"

namespace kernhost {

/// A pipeline in an application's process: what <kernhost/kernhost.h> promises, in the host's
/// terms.
class EmbeddedPipeline : Immovable {
public:
    explicit EmbeddedPipeline(EmbeddingOptions options);
    ~EmbeddedPipeline();

    /// Loads it if need be.
    Job& job();
    /// Null until it has loaded.
    [[nodiscard]] const char* device() const { return loaded_ ? device_.c_str() : nullptr; }
    [[nodiscard]] Application& application() const { return *application_; }

    /// `last` may be null.
    void run(std::unique_ptr<Sink> last);
    void push(std::string_view input, const GivenPicture& picture, double time, OnResult on_result);
    void finish();
    void stop() { control_.stop = true; }

    void set(std::span<const std::string> settings);
    void reload();
    void lend(const std::string& name, const std::shared_ptr<LentArray>& array);
    std::string call(const std::string& function, const std::string& arguments);
    void add_stage(const std::string& name, const std::string& before,
                   Application::StageFunction function);

    /// Throws InputError if the thread is in one of its callbacks that is stricter than `allowed`.
    /// `action` is as in "set params".
    void allow_within(Callback allowed, std::string_view action) const;

private:
    PushedRun& pushed_run();
    /// Returns the run that they went to, if there was one.
    PushedRun* refuse_frames();
    /// Call it before a change, which must not apply to frames that were pushed earlier.
    void await_earlier_frames();

    JobPlan plan_;
    bool has_inputs_ = false;
    bool watch_;
    RunControl control_;
    std::shared_ptr<Application> application_ = std::make_shared<Application>();

    std::mutex loading_;
    std::atomic<bool> loaded_ = false;
    std::optional<Job> job_;
    std::string device_;

    std::mutex running_;
    std::mutex lending_;
    /// Guards the next two.
    std::mutex starting_;
    std::optional<PushedRun> pushed_run_;
    bool finished_ = false;
};

} // namespace kernhost
