#pragma once

#include "execution/application/lent_array.hpp"
#include "execution/stage.hpp"

#include <condition_variable>

namespace kernhost {

/// What an embedding program gives a pipeline's scripts and stages. Any thread may use it.
class Application : Immovable {
public:
    /// Takes the arguments as a JSON array, and returns JSON.
    using Function = std::function<std::string(const std::string& arguments)>;
    /// Queues the work for one frame of the batch.
    using StageFunction = std::function<void(Batch& batch, std::size_t frame)>;

    struct FoundArray {
        Array view;
        bool read_only = false;
    };
    struct Exchanged {
        std::shared_ptr<LentArray> earlier;
        bool was_built_in = false;
    };

    /// Throws InputError if the name is taken.
    void offer(const std::string& name, Function function);
    [[nodiscard]] std::vector<std::string> function_names() const;
    /// Throws InputError if there is no such function, as after `refuse_calls`.
    std::string call(const std::string& name, const std::string& arguments);

    /// Scripts that ask from now on get `array`, or with null nothing.
    Exchanged exchange_array(const std::string& name, std::shared_ptr<LentArray> array);
    [[nodiscard]] std::vector<std::string> array_names() const;
    /// See LentArray::is_built_in.
    std::optional<FoundArray> find_array(const std::string& name, Context& context, bool builds_in);

    /// `before` names a stage, or is empty for the end. Only before the pipeline loads.
    void add_stage(const std::string& name, const std::string& before, StageFunction function);
    /// Puts its stages among the spec's, as scripts with no file. Throws InputError.
    void insert_stages(PipelineSpec& spec) const;
    /// Null unless the script is one of those.
    [[nodiscard]] std::unique_ptr<Stage> make_stage(const ScriptSpec& script) const;

    // A script's own thread may outlive its pipeline, and keep this object.

    /// Waits for the calls that are under way.
    void refuse_calls();
    /// Once no stage can run: lets go of the functions, stages and arrays.
    void give_all_back();

private:
    struct OwnStage {
        std::string name;
        std::string before;
        StageFunction function;
    };

    mutable std::mutex mutex_;
    std::condition_variable call_returned_;
    int calls_under_way_ = 0;
    bool closed_ = false;
    std::map<std::string, Function> functions_;
    std::map<std::string, std::shared_ptr<LentArray>> arrays_;
    std::vector<OwnStage> stages_;
};

} // namespace kernhost
