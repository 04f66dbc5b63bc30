#include "core/shared_library.hpp"

#include "core/error.hpp"

#include <dlfcn.h>
#include <link.h>

namespace kernhost {

SharedLibrary::SharedLibrary(const fs::path& name)
    : handle_(dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL)), path_(name) {
    if (handle_ == nullptr) throw Error("{}", std::string(dlerror()));
    link_map* loaded = nullptr;
    if (dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&loaded)) == 0) path_ = loaded->l_name;
}

void* SharedLibrary::address_of(const char* symbol) const { return dlsym(handle_, symbol); }

void SharedLibrary::throw_missing(const char* symbol) const {
    throw Error("{} has no function {}; it is too old, or not the library expected", path_.string(),
                std::string_view(symbol));
}

} // namespace kernhost
