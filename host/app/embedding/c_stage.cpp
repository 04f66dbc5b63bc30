#include "app/embedding/c_stage.hpp"

#include "app/embedding/c_calls.hpp"
#include "app/embedding/c_values.hpp"

namespace kernhost {
namespace {

struct StageCall : kh_stage_call {
    void use(const std::shared_ptr<Buffer>& buffer) {
        buffer->begin_use(batch->lane().stream(), Access::write);
        used.push_back(buffer);
    }

    Batch* batch = nullptr;
    std::size_t place = 0;
    std::vector<std::shared_ptr<Buffer>> used;
};

std::string visible_name(const char* given) {
    auto name = required_name(given, "the array's name");
    if (name.starts_with(array_names::hidden)) throw InputError("'{}' cannot name an array", name);
    return name;
}

StageCall& whole(kh_stage_call* call) {
    return *static_cast<StageCall*>(required(call, "the stage's call"));
}

} // namespace

void run_c_stage(kh_stage_function function, void* user, Batch& batch, std::size_t frame) {
    const auto& own = batch.frames().at(frame);
    auto& stream = *batch.lane().stream();
    auto picture = from_picture(own.image);
    picture.stream = reinterpret_cast<void*>(stream.handle());
    picture.time = own.time;
    picture.input = own.source->spec.name.c_str();

    StageCall call{{&picture, own.index}, &batch, frame};
    call.use(own.image.buffer);
    std::unique_ptr<kh_error> failure(function(user, &call));
    for (const auto& buffer : call.used) buffer->end_use(stream);
    throw_if_failed(failure.release());
}

} // namespace kernhost

using namespace kernhost;

kh_error* kh_stage_find_array(kh_stage_call* call, const char* name, kh_array* array) {
    return as_error([&] {
        auto& stage = whole(call);
        check_struct_size(*required(array, "the array"));
        *array = {.size = array->size};
        const auto* found = stage.batch->find(stage.place, visible_name(name));
        if (found == nullptr) return;
        describe_array(found->array, *array);
        stage.use(found->array.buffer);
    });
}

kh_error* kh_stage_make_array(kh_stage_call* call, const char* name, kh_array* array) {
    return as_error([&] {
        auto& stage = whole(call);
        const auto wanted = to_array(*required(array, "the array"));
        const auto made =
            stage.batch->array_for(stage.place, visible_name(name), wanted.shape, wanted.dtype);
        describe_array(made, *array);
        stage.use(made.buffer);
    });
}
