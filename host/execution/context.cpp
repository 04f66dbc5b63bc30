#include "execution/context.hpp"

#include "core/cache_folder.hpp"

namespace kernhost {

Context::Context(RuntimeLayout runtime, LibrarySearch search, std::shared_ptr<Device> opened)
    : layout(std::move(runtime)), libraries(std::move(search)), resources(std::move(opened)),
      compiler(device().info(), libraries, cache_folder()), copies(resources.device, compiler),
      default_queue(device().make_stream()), legacy_stream(device().borrow_stream(1)) {}

} // namespace kernhost
