#include "inference/tensorrt/store.hpp"

#include "core/cache_folder.hpp"
#include "core/error.hpp"
#include "core/log.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

namespace kernhost::tensorrt {

fs::path store_folder() { return cache_folder() / "tensorrt"; }

FileDescriptor lock_store() {
    const auto folder = store_folder();
    mkdir(folder.c_str(), S_IRWXU); // What is in it will be run, so nobody else may write there.
    FileDescriptor lock(
        open((folder / ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
    if (!lock) {
        throw Error("{} cannot be written ({}); KERNHOST_CACHE moves the cache", folder.string(),
                    system_message(errno));
    }
    if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        log::info("waiting for another TensorRT build in {} to end", folder.string());
        while (flock(lock.get(), LOCK_EX) != 0 && errno == EINTR) {
        }
    }
    return lock;
}

} // namespace kernhost::tensorrt
