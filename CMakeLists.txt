cmake_minimum_required(VERSION 3.28)
project(kernhost VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
add_compile_options(-Wall -Wextra -Wshadow -Werror -Wno-missing-field-initializers
                    -ffunction-sections -fdata-sections "-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=")
if(KERNHOST_SANITIZE)
  add_compile_options(-fsanitize=${KERNHOST_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${KERNHOST_SANITIZE})
endif()

include(cmake/dependencies.cmake)
include(cmake/components.cmake)

# In dependency order: each may use only those before it.
foreach(folder host/core host/payload host/device host/compile host/media host/inference
               host/results host/spec host/execution host/run host/outputs bindings host/app)
  add_subdirectory(${folder})
endforeach()
list_layers()

enable_testing()
if(KERNHOST_SANITIZE)
  include(cmake/sanitize.cmake)
else()
  include(cmake/runtime.cmake)
endif()
if(NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(tests/host)
  add_subdirectory(tests/fuzz)
  add_subdirectory(benchmarks)
endif()
