#include "bindings/module/scope.hpp"
#include "bindings/module/topics.hpp"
#include "compile/cpu/system_compiler.hpp"
#include "compile/nvrtc/nvrtc_toolchains.hpp"
#include "core/cache_folder.hpp"
#include "device/cuda/cuda_device.hpp"
#include "device/cuda/driver.hpp"
#include "device/open_device.hpp"
#include "inference/onnxruntime/runtime.hpp"
#include "inference/preload.hpp"
#include "inference/tensorrt/library.hpp"

#include <dlfcn.h>

// What the host finds and would choose on this machine, for `doctor` and for skcuda.

namespace kernhost::python {
namespace {

using namespace py::literals;

py::list path_list(const std::vector<fs::path>& paths) {
    py::list texts;
    for (const auto& path : paths) texts.append(path_text(path));
    return texts;
}

py::tuple driver(const LibrarySearch& libraries) {
    const cuda::Driver loaded(libraries);
    int version = 0;
    loaded.check(loaded.cuDriverGetVersion(&version), "reading its version");
    return py::make_tuple(path_text(loaded.library.path()), version);
}

py::tuple gpu(const LibrarySearch& libraries) {
    const auto ordinal = DeviceChoice::parse(process().settings.device).ordinal;
    const auto info = make_cuda_device(libraries, ordinal)->info();
    return py::make_tuple(info.ordinal, info.name, info.architecture, info.driver_version);
}

py::tuple nvrtc(const LibrarySearch& libraries, int architecture, int driver_version) {
    const DeviceInfo device{
        .kind = DeviceKind::cuda, .architecture = architecture, .driver_version = driver_version};
    NvrtcToolchains toolchains(device, libraries,
                               CarriedNvrtc::in(process().settings.layout, cache_folder()));
    const auto& chosen = toolchains.first_for({});
    const auto& [library, target] = chosen.nvrtc;
    return py::make_tuple(path_text(library.path()), library.abilities().version,
                          target.architecture, target.cubin, chosen.is_carried);
}

py::tuple onnx_runtime(const LibrarySearch& libraries, bool on_gpu) {
    const onnx::Runtime runtime(on_gpu ? onnx::prepare_gpu_build(libraries)
                                       : process().settings.layout.cpu_onnxruntime());
    Dl_info owner{};
    dladdr(reinterpret_cast<void*>(runtime.api().CreateEnv), &owner);
    const SharedLibrary library(owner.dli_fname);
    const auto* base = library.required<const OrtApiBase*()>("OrtGetApiBase")();
    return py::make_tuple(path_text(library.path()), base->GetVersionString());
}

py::tuple tensorrt_library(const LibrarySearch& libraries) {
    const tensorrt::Library library(process().settings.layout, libraries);
    return py::make_tuple(path_text(library.path()), library.release().text(),
                          path_text(library.adapter_path()));
}

} // namespace

void bind_installation(py::module_& module) {
    py::class_<LibrarySearch>(module, "LibrarySearch")
        .def(py::init([](const py::handle& root) {
                 return LibrarySearch(process().settings.sites, to_path(root));
             }),
             "root"_a = "/")
        .def("folders", [](const LibrarySearch& self) { return path_list(self.folders()); })
        .def("find",
             [](const LibrarySearch& self, std::string_view stem, const std::string& variable) {
                 return path_list(self.find(stem, variable.empty() ? nullptr : variable.c_str()));
             })
        .def("load_needs_of",
             [](const LibrarySearch& self, const py::handle& library) {
                 Preloader(self.folders(), Preloader::Binding::now).load_needs_of(to_path(library));
             })
        .def("driver", &driver)
        .def("gpu", &gpu)
        .def("nvrtc", &nvrtc)
        .def("onnx_runtime", &onnx_runtime)
        .def("tensorrt", &tensorrt_library);

    module.def("maps_pictures", [] { return current_context()->resources.maps_pictures; });
    module.def("system_compiler", [] { return path_text(cpu::SystemCompiler().path()); });
}

} // namespace kernhost::python
