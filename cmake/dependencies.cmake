# Everything comes from the pinned toolchain, and is linked statically unless it is bundled.
# KERNHOST_TOOLCHAIN has the programs and the header-only libraries, and KERNHOST_LIBRARIES what is
# compiled for the target's processor. They differ only in a cross build.

function(import_library name type file)
  add_library(${name} ${type} IMPORTED GLOBAL)
  set_target_properties(${name} PROPERTIES IMPORTED_LOCATION "${file}")
endfunction()

# What takes minutes to build lives outside the checkout, named after its recipe. Sets VARIABLE to
# that folder. The recipe gets it, the compiler's prefix and the remaining arguments.
function(build_once variable name recipe)
  set(recipe "${PROJECT_SOURCE_DIR}/cmake/${recipe}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${recipe}")
  file(SHA256 "${recipe}" key)
  string(SUBSTRING "${key}" 0 12 key)
  set(folder "$ENV{KERNHOST_DEV_CACHE}/${name}-${key}")
  file(LOCK "${folder}.lock" GUARD FUNCTION)
  if(NOT EXISTS "${folder}")
    message(STATUS "Building ${folder} (once; a few minutes)")
    execute_process(COMMAND "${recipe}" "${folder}" "${KERNHOST_TOOL_PREFIX}" ${ARGN}
                    COMMAND_ERROR_IS_FATAL ANY)
  endif()
  file(REAL_PATH "${folder}" folder)
  set(${variable} "${folder}" PARENT_SCOPE)
endfunction()

find_package(Threads REQUIRED)
if(CMAKE_CROSSCOMPILING)
  find_package(Python 3.12 EXACT REQUIRED COMPONENTS Interpreter)
  import_library(Python::Python SHARED "${KERNHOST_LIBRARIES}/lib/libpython3.12.so")
  target_include_directories(Python::Python INTERFACE "${KERNHOST_LIBRARIES}/include/python3.12")
  build_once(KERNHOST_FROM_SOURCE libraries-aarch64 build-aarch64-libraries.sh "${KERNHOST_LIBRARIES}")
  build_once(KERNHOST_FFMPEG ffmpeg-aarch64 build-ffmpeg.sh "${KERNHOST_FROM_SOURCE}" "${KERNHOST_LIBRARIES}")
  set(prefixes "${KERNHOST_FROM_SOURCE}" "${KERNHOST_LIBRARIES}")
else()
  find_package(Python 3.12 EXACT REQUIRED COMPONENTS Interpreter Development.Embed)
  build_once(KERNHOST_FFMPEG ffmpeg build-ffmpeg.sh)
  set(prefixes "${KERNHOST_LIBRARIES}")
endif()
foreach(prefix ${prefixes} "${KERNHOST_TOOLCHAIN}")
  include_directories(SYSTEM "${prefix}/include")
endforeach()

function(import_static_library name file)
  find_file(path "lib/${file}" PATHS ${prefixes} NO_DEFAULT_PATH NO_CACHE REQUIRED)
  import_library(${name} STATIC "${path}")
endfunction()

import_static_library(yaml_cpp libyaml-cpp.a)
target_compile_definitions(yaml_cpp INTERFACE YAML_CPP_STATIC_DEFINE)
import_static_library(zstd libzstd.a)
import_static_library(turbojpeg libturbojpeg.a)

add_library(ffmpeg INTERFACE)
target_include_directories(ffmpeg SYSTEM INTERFACE "${KERNHOST_FFMPEG}/include")
foreach(part avfilter avformat avcodec swscale avutil)
  import_library(ffmpeg_${part} SHARED "${KERNHOST_FFMPEG}/lib/lib${part}.so")
  target_link_libraries(ffmpeg INTERFACE ffmpeg_${part})
endforeach()
# FFmpeg itself needs zlib and OpenH264.
foreach(prefix ${prefixes})
  target_link_options(ffmpeg INTERFACE "-Wl,-rpath-link,${prefix}/lib")
endforeach()
