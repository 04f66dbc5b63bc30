# Lays out build/runtime as host/core/runtime_layout.hpp describes, and packs it as build/kernhost.

if(NOT TARGET kernhost_library)
  return()
endif()

set(runtime_folders
    host/include=include scripts=share/scripts pipelines=share/pipelines models=share/models
    templates=share/templates config/boards=share/boards bindings/python=SITE)

file(GLOB runtime_inputs CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/cmake/runtime/*.py")
foreach(entry ${runtime_folders})
  string(REGEX REPLACE "=.*" "" folder "${entry}")
  file(GLOB_RECURSE files CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/${folder}/*")
  list(FILTER files EXCLUDE REGEX "/__pycache__/")
  list(APPEND runtime_inputs ${files})
endforeach()
# The list is an input too, so that removing a file repacks.
file(CONFIGURE OUTPUT runtime_inputs.txt CONTENT "@runtime_inputs@" @ONLY)
list(TRANSFORM runtime_folders PREPEND --folder=)

add_custom_command(
  OUTPUT "${PROJECT_BINARY_DIR}/kernhost"
  COMMAND Python::Interpreter -B -E -s "${PROJECT_SOURCE_DIR}/cmake/runtime/assemble.py"
          --build "${PROJECT_BINARY_DIR}" --cache "$ENV{KERNHOST_DEV_CACHE}"
          --toolchain "${KERNHOST_TOOLCHAIN}" --tool-prefix "${KERNHOST_TOOL_PREFIX}"
          --ffmpeg "${KERNHOST_FFMPEG}" --library $<TARGET_FILE:kernhost_library>
          --launcher $<TARGET_FILE:payload_launcher> --python $<TARGET_FILE:payload_python>
          --packer $<TARGET_FILE:payload_packer> ${runtime_folders}
  DEPENDS kernhost_library payload_launcher payload_python payload_packer ${runtime_inputs}
          "${PROJECT_BINARY_DIR}/runtime_inputs.txt"
  COMMENT "Packing the single file"
  USES_TERMINAL VERBATIM)
add_custom_target(kernhost_file ALL DEPENDS "${PROJECT_BINARY_DIR}/kernhost")
