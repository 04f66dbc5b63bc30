#include "bindings/driver/session.hpp"

#include "bindings/module/topics.hpp"

#include <algorithm>
#include <pybind11/stl.h>
#include <thread>

namespace kernhost::python::driver {
namespace {

constexpr int invalid_device = 101;
/// The errors after which a context can do nothing more.
constexpr std::array fault_codes{700, 702, 710, 714, 715, 716, 717, 718, 719};

struct Sessions {
    std::map<std::pair<DeviceKind, int>, Session> by_device;
    /// Threads that have pushed no context follow the first one that did.
    Session* inherited = nullptr;
    std::thread::id leader;
};

Sessions& sessions() {
    static auto* const instance = new Sessions; // Python's objects may outlive anything.
    return *instance;
}

thread_local Session* selected = nullptr;

void select(Session* session) {
    selected = session;
    auto& state = sessions();
    if (state.inherited == nullptr) state.leader = std::this_thread::get_id();
    if (state.leader == std::this_thread::get_id()) state.inherited = session;
    if (session != nullptr) session->device().bind_thread();
}

Session& open(int ordinal) {
    auto& usual = Session::current();
    const auto& info = usual.device().info();
    if (const int count = usual.calls().sibling_count(); ordinal < 0 || ordinal >= count) {
        fail(invalid_device, "cuDeviceGet",
             formatted("invalid device ordinal: {} is not in 0 to {}", ordinal, count - 1));
    }
    const auto known = sessions().by_device.find({info.kind, ordinal});
    if (known != sessions().by_device.end()) return known->second;
    auto settings = process().settings;
    settings.device = formatted("cuda:{}", ordinal);
    return Session::of(
        usual.attempt_blocking("cuDeviceGet", [&] { return make_context(settings); }));
}

/// For a library that is about to be given our addresses: the stream that it should use.
std::uintptr_t enter(Session& self) {
    forbid_while_recording("call another library");
    self.device().bind_thread();
    return self.in_stage() ? self.queue().stream()->handle() : 0;
}

std::pair<std::size_t, std::size_t> memory(Session& self) {
    const auto context = self.context();
    const auto amounts = self.attempt_blocking("cuMemGetInfo", [&] {
        context->resources.memory->release_idle(); // What a program has freed should count as free.
        return context->device().memory_amounts();
    });
    return {amounts.free, amounts.total};
}

template <auto field> auto info_field(const Session& self) { return self.device().info().*field; }

} // namespace

void fail(int code, std::string_view routine, std::string_view cause) {
    const auto type = py::module_::import("pycuda._errors").attr("class_for")(code);
    py::set_error(type, formatted("{} failed: {}", routine, cause).c_str());
    throw py::error_already_set();
}

bool on_same_device(const Context& one, const Context& other) {
    if (&one == &other) return true;
    const auto& first = one.device().info();
    const auto& second = other.device().info();
    return first.kind == second.kind && first.ordinal == second.ordinal;
}

Session::Session(std::shared_ptr<Context> context)
    : context_(std::move(context)), calls_(driver_calls_for(context_->device())),
      addresses_(context_->resources.device) {}

Session& Session::of(const std::shared_ptr<Context>& context) {
    const auto& info = context->device().info();
    return sessions().by_device.try_emplace({info.kind, info.ordinal}, context).first->second;
}

Session& Session::current() {
    auto& usual = of(current_context());
    auto* pushed = selected != nullptr ? selected : sessions().inherited;
    const bool applies = pushed != nullptr && Scope::parts() == nullptr &&
                         pushed->context_->on_gpu() == usual.context_->on_gpu();
    return applies ? *pushed : usual;
}

const std::shared_ptr<Context>& Session::context() const {
    const auto* parts = Scope::parts();
    const bool applies = parts != nullptr && on_same_device(*parts->context, *context_);
    return applies ? parts->context : context_;
}

bool Session::in_stage() const {
    const auto* batch = Scope::batch();
    return batch != nullptr && on_same_device(batch->context(), *context_);
}

WorkQueue Session::queue() const {
    return in_stage() ? Scope::batch()->queue() : WorkQueue(context_->legacy_stream);
}

void Session::note_launch(const std::shared_ptr<const std::string>& kernel) {
    if (recent_launches_.back() == kernel) return;
    std::ranges::rotate(recent_launches_, recent_launches_.begin() + 1);
    recent_launches_.back() = kernel;
}

void Session::report(const DeviceError& error, std::string_view routine) {
    std::string cause(error.cause());
    if (std::ranges::find(fault_codes, error.code()) == fault_codes.end()) {
        fail(error.code(), routine, cause);
    }
    if (std::exchange(fault_reported_, true)) {
        fail(error.code(), routine, cause + "; this is the fault that was reported earlier");
    }
    if (context_->debug) fail(error.code(), routine, cause); // It has named its kernel.
    std::vector<std::string> names;
    for (const auto& name : recent_launches_) {
        if (name) names.push_back(*name);
    }
    if (!names.empty()) cause += formatted("\nRecent launches, the latest last: {}", joined(names));
    fail(error.code(), routine,
         cause + "\nA fault surfaces some time after its launch, and only a new process recovers "
                 "from it. CUDA_LAUNCH_BLOCKING=1 raises it at the launch itself.");
}

void bind_sessions(py::module_& module) {
    py::class_<Session, std::unique_ptr<Session, py::nodelete>>(module, "DriverSession")
        .def_property_readonly("name", &info_field<&DeviceInfo::name>)
        .def_property_readonly("ordinal", &info_field<&DeviceInfo::ordinal>)
        .def_property_readonly("architecture", &info_field<&DeviceInfo::architecture>)
        .def_property_readonly("driver_version", &info_field<&DeviceInfo::driver_version>)
        .def_property_readonly("on_gpu", [](Session& self) { return self.context()->on_gpu(); })
        .def_property_readonly("in_stage", &Session::in_stage)
        .def_property_readonly("context_handle",
                               [](Session& self) { return self.calls().context_handle(); })
        .def("count", [](Session& self) { return self.calls().sibling_count(); })
        .def("attribute", [](Session& self, int which) { return self.device().attribute(which); })
        .def("memory", &memory)
        .def("select", &select)
        .def("enter", &enter)
        .def("synchronize",
             [](Session& self) {
                 forbid_while_recording("wait for the device");
                 // Waiting for everything would stall the other lane, and break a model's capture.
                 const auto stream = self.in_stage() ? self.queue().stream() : nullptr;
                 self.attempt_blocking("cuCtxSynchronize", [&] {
                     stream ? stream->synchronize() : self.device().synchronize();
                 });
             })
        .def("limit",
             [](Session& self, int which) {
                 return self.attempt("cuCtxGetLimit", [&] { return self.calls().limit(which); });
             })
        .def("set_limit",
             [](Session& self, int which, std::size_t value) {
                 self.attempt("cuCtxSetLimit", [&] { self.calls().set_limit(which, value); });
             })
        .def("set_profiling", [](Session& self, bool enabled) {
            self.attempt("cuProfiler", [&] { self.calls().set_profiling(enabled); });
        });

    constexpr auto unowned = py::return_value_policy::reference;
    module.def("driver_session", &Session::current, unowned);
    module.def("driver_open", &open, unowned);
    module.def("driver_deselect", [] { select(nullptr); });
    module.def("driver_key", [] { return reinterpret_cast<std::uintptr_t>(&Session::current()); });
}

} // namespace kernhost::python::driver

void kernhost::python::bind_driver(py::module_& module) {
    driver::bind_sessions(module);
    driver::bind_memory(module);
    driver::bind_copies(module);
    driver::bind_streams(module);
    driver::bind_modules(module);
    driver::bind_functions(module);
}
