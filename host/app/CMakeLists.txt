file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(kernhost_library SHARED ${sources})
set_target_properties(kernhost_library PROPERTIES OUTPUT_NAME kernhost)
target_include_directories(kernhost_library PRIVATE "${PROJECT_SOURCE_DIR}/host/include")
target_compile_definitions(kernhost_library PRIVATE KERNHOST_VERSION="${PROJECT_VERSION}")
target_link_libraries(kernhost_library PRIVATE kernhost_interpreter kernhost_run kernhost_outputs)
# Only the C interface is visible, so an application's own libstdc++ never meets ours. The library
# cannot be unloaded, since its interpreter stays.
target_link_options(kernhost_library PRIVATE -Wl,--gc-sections -Wl,--no-undefined
                    -Wl,-z,nodelete "-Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
if(NOT KERNHOST_SANITIZE) # A sanitizer must stand between the code and the C++ library.
  target_link_options(kernhost_library PRIVATE -static-libstdc++)
endif()
