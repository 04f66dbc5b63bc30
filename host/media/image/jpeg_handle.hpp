#pragma once

#include "core/error.hpp"

#include <turbojpeg.h>

#include <memory>

namespace kernhost {

struct DestroyTurboJpeg {
    void operator()(tjhandle handle) const { tj3Destroy(handle); }
};

using TurboJpeg = std::unique_ptr<void, DestroyTurboJpeg>;

inline TurboJpeg make_turbojpeg(TJINIT purpose) {
    TurboJpeg handle(tj3Init(purpose));
    if (!handle) throw Error("out of memory");
    return handle;
}

} // namespace kernhost
