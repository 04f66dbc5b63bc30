# What clang-tidy needs built before it can read the sources.
add_custom_target(generated_sources)

# Makes the current folder, or its subfolder FOLDER, the static library kernhost_NAME, linked to the
# remaining arguments.
function(add_component name)
  cmake_parse_arguments(PARSE_ARGV 1 given "" FOLDER "")
  get_filename_component(folder "${CMAKE_CURRENT_SOURCE_DIR}/${given_FOLDER}" ABSOLUTE)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${folder}/*.cpp")
  add_library(kernhost_${name} STATIC ${sources})
  target_include_directories(kernhost_${name} PUBLIC "${PROJECT_SOURCE_DIR}/host")
  target_link_libraries(kernhost_${name} PUBLIC ${given_UNPARSED_ARGUMENTS})
  note_layer(kernhost_${name} "${folder}")
endfunction()

# Records that TARGET is built from FOLDER, for list_layers.
function(note_layer target folder)
  file(RELATIVE_PATH folder "${PROJECT_SOURCE_DIR}" "${folder}")
  set_property(GLOBAL APPEND PROPERTY layers
               "${target} ${folder} $<JOIN:$<TARGET_PROPERTY:${target},LINK_LIBRARIES>, >")
endfunction()

# Writes layers.txt, with a line for each target: its name, its folder and what it links to.
# tools/layers.py holds the includes to that, since the compiler would find any folder's headers.
function(list_layers)
  get_property(layers GLOBAL PROPERTY layers)
  list(JOIN layers "\n" text)
  file(GENERATE OUTPUT "${PROJECT_BINARY_DIR}/layers.txt" CONTENT "${text}\n")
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
