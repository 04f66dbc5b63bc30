#include "bindings/module/checked_launch.hpp"

#include "bindings/module/submission.hpp"
#include "core/log.hpp"
#include "device/device_error.hpp"

namespace kernhost::python {
namespace {

bool is_in_our_packages(const py::handle& frame) {
    const std::string module = py::str(frame.attr("f_globals").attr("get")("__package__"));
    const auto package = module.substr(0, module.find('.'));
    return package == "kernhost" || package == "pycuda" || package == "skcuda";
}

/// As "file:line".
std::string calling_line() {
    auto frame = py::reinterpret_borrow<py::object>(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
    if (!frame) return "an unknown line";
    while (is_in_our_packages(frame) && !frame.attr("f_back").is_none())
        frame = frame.attr("f_back");
    return formatted("{}:{}", to_path(frame.attr("f_code").attr("co_filename")).string(),
                     std::string(py::str(frame.attr("f_lineno"))));
}

} // namespace

const std::shared_ptr<Stream>& submit_launch(const Context& context, const WorkQueue& queue,
                                             const py::handle& stream, const Operation& operation,
                                             std::string_view kernel) {
    if (!context.debug || queue.recording())
        return submit_to(context.device(), queue, stream, operation);

    // A fault in earlier work, a model's or another library's, must not be laid on this kernel.
    without_gil([&] {
        queue.stream()->synchronize();
        context.legacy_stream->synchronize();
    });
    try {
        const auto& follower = submit_to(context.device(), queue, stream, operation);
        without_gil([&] { follower->synchronize(); });
        return follower;
    } catch (const DeviceError& error) {
        const auto message =
            formatted("{}: kernel '{}' failed: {}", calling_line(), kernel, error.cause());
        // A fault fails every thread that uses the GPU, and another may be the one that is heard.
        if (Scope::batch() != nullptr) log::error("{}", message);
        throw DeviceError(error.code(), message);
    } catch (const Error& error) {
        throw Error("{}\n  launched at {}", std::string_view(error.what()), calling_line());
    }
}

} // namespace kernhost::python
