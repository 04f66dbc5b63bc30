# Everything comes from the pinned toolchain, and is linked statically unless it is bundled.

find_package(Threads REQUIRED)
find_package(Python 3.12 EXACT REQUIRED COMPONENTS Interpreter Development.Embed)
include_directories(SYSTEM "${KERNHOST_TOOLCHAIN}/include")

function(import_library name type file)
  add_library(${name} ${type} IMPORTED GLOBAL)
  set_target_properties(${name} PROPERTIES IMPORTED_LOCATION "${file}")
endfunction()

import_library(yaml_cpp STATIC "${KERNHOST_TOOLCHAIN}/lib/libyaml-cpp.a")
target_compile_definitions(yaml_cpp INTERFACE YAML_CPP_STATIC_DEFINE)
import_library(zstd STATIC "${KERNHOST_TOOLCHAIN}/lib/libzstd.a")
import_library(turbojpeg STATIC "${KERNHOST_TOOLCHAIN}/lib/libturbojpeg.a")

# FFmpeg takes minutes to build, so it lives outside the checkout, named after its recipe.
set(ffmpeg_recipe "${PROJECT_SOURCE_DIR}/cmake/build-ffmpeg.sh")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${ffmpeg_recipe}")
file(SHA256 "${ffmpeg_recipe}" ffmpeg_key)
string(SUBSTRING "${ffmpeg_key}" 0 12 ffmpeg_key)
set(KERNHOST_FFMPEG "$ENV{KERNHOST_DEV_CACHE}/ffmpeg-${ffmpeg_key}")
file(LOCK "${KERNHOST_FFMPEG}.lock" GUARD FILE)
if(NOT EXISTS "${KERNHOST_FFMPEG}")
  message(STATUS "Building FFmpeg in ${KERNHOST_FFMPEG} (once; a few minutes)")
  execute_process(COMMAND "${ffmpeg_recipe}" "${KERNHOST_FFMPEG}" "${KERNHOST_TOOL_PREFIX}"
                  COMMAND_ERROR_IS_FATAL ANY)
endif()
add_library(ffmpeg INTERFACE)
target_include_directories(ffmpeg SYSTEM INTERFACE "${KERNHOST_FFMPEG}/include")
foreach(part avformat avcodec swscale avutil)
  import_library(ffmpeg_${part} SHARED "${KERNHOST_FFMPEG}/lib/lib${part}.so")
  target_link_libraries(ffmpeg INTERFACE ffmpeg_${part})
endforeach()
# FFmpeg itself needs the toolchain's zlib and OpenH264.
target_link_options(ffmpeg INTERFACE "-Wl,-rpath-link,${KERNHOST_TOOLCHAIN}/lib")
