#include "media/gstreamer/api.hpp"

#include "core/error.hpp"

namespace kernhost::gst {
namespace {

SharedLibrary load(const char* soname) {
    const auto folder = environment_variable("KERNHOST_GSTREAMER");
    try {
        return SharedLibrary(fs::path(folder.value_or("")) / soname);
    } catch (const Error& cause) {
        throw InputError("GStreamer cannot be loaded ({}); install it with its base plug-ins, or "
                         "name its libraries' folder in KERNHOST_GSTREAMER",
                         std::string_view(cause.what()));
    }
}

} // namespace

Api::Api()
    : core(load("libgstreamer-1.0.so.0")), app(load("libgstapp-1.0.so.0")),
      video(load("libgstvideo-1.0.so.0")) {
    Failure* failure = nullptr;
    if (gst_init_check(nullptr, nullptr, &failure) == 0) {
        throw InputError("GStreamer cannot start: {}", take_message(failure));
    }
}

std::string Api::take_message(Failure* failure) const {
    if (failure == nullptr) return "it gives no reason";
    std::string message = failure->message;
    g_error_free(failure);
    return message;
}

} // namespace kernhost::gst
