# What clang-tidy needs built before it can read the sources.
add_custom_target(generated_sources)

# Makes the current folder the static library kernhost_NAME, linked to the remaining arguments.
function(add_component name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(kernhost_${name} STATIC ${sources})
  target_include_directories(kernhost_${name} PUBLIC "${PROJECT_SOURCE_DIR}/host")
  target_link_libraries(kernhost_${name} PUBLIC ${ARGN})
endfunction()

# Compiles the files under FOLDER into TARGET as
#   std::map<std::string, std::string_view> kernhost::FUNCTION();
# keyed by their relative paths.
function(embed_folder target function folder)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE "${folder}" "${folder}/*")
  set(entries "")
  foreach(name ${files})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${folder}/${name}")
    file(READ "${folder}/${name}" text)
    string(APPEND entries "{\"${name}\", R\"embedded(${text})embedded\"},\n")
  endforeach()
  set(output "${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp")
  file(WRITE "${output}.new" "#include <map>\n#include <string>\nnamespace kernhost {\n"
       "std::map<std::string, std::string_view> ${function}() { return {\n${entries}}; }\n}\n")
  file(COPY_FILE "${output}.new" "${output}" ONLY_IF_DIFFERENT)
  target_sources(${target} PRIVATE "${output}")
endfunction()
