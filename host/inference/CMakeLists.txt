add_component(inference kernhost_compile)
target_include_directories(kernhost_inference SYSTEM PRIVATE
                           "${KERNHOST_TOOLCHAIN}/include/onnxruntime/core/session")

# Every weight passes through these loops at each start, and -O2 does not vectorise them.
set_source_files_properties(graph/elements.cpp graph/fold_arithmetic.cpp graph/fold_layers.cpp
                            PROPERTIES COMPILE_OPTIONS -O3)

embed_folder(kernhost_inference engine_kernels "${CMAKE_CURRENT_SOURCE_DIR}/engine/kernels")

set(adapter_folder "${CMAKE_CURRENT_SOURCE_DIR}/tensorrt/adapter")
embed_folder(kernhost_inference tensorrt_adapter_sources "${adapter_folder}")

# One adapter for each folder of TensorRT's headers that the build is given. cmake/runtime.cmake
# ships the targets in the property tensorrt_adapters.
set(KERNHOST_TENSORRT_HEADERS "$ENV{KERNHOST_TENSORRT_HEADERS}" CACHE STRING
    "Folders of TensorRT's headers, separated by colons")
if(DEFINED ENV{KERNHOST_TENSORRT_HEADERS})
  set_property(CACHE KERNHOST_TENSORRT_HEADERS PROPERTY VALUE "$ENV{KERNHOST_TENSORRT_HEADERS}")
endif()
string(REPLACE ":" ";" header_folders "${KERNHOST_TENSORRT_HEADERS}")
foreach(headers ${header_folders})
  file(READ "${headers}/NvInferVersion.h" text)
  set(release "")
  foreach(part MAJOR MINOR)
    if(NOT text MATCHES "#define (NV_TENSORRT_${part}|TRT_${part}_ENTERPRISE) +([0-9]+)")
      message(FATAL_ERROR "${headers}/NvInferVersion.h names no release of TensorRT")
    endif()
    list(APPEND release ${CMAKE_MATCH_2})
  endforeach()
  list(JOIN release . release)
  set(adapter tensorrt_adapter_${release})
  add_library(${adapter} MODULE "${adapter_folder}/adapter.cc")
  set_target_properties(${adapter} PROPERTIES PREFIX "" OUTPUT_NAME adapter-${release})
  target_include_directories(${adapter} SYSTEM PRIVATE "${adapter_folder}" "${headers}")
  target_compile_options(${adapter} PRIVATE -Wno-deprecated-declarations)
  target_link_options(${adapter} PRIVATE -static-libstdc++ -static-libgcc
                      -Wl,--exclude-libs,ALL,--gc-sections,-z,defs)
  set_property(GLOBAL APPEND PROPERTY tensorrt_adapters ${adapter})
endforeach()
