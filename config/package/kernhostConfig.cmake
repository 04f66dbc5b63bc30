# find_package(kernhost) gives the target kernhost::kernhost, and the program's path in
# kernhost_EXECUTABLE.

# The real path, since /lib may be a link to /usr/lib.
get_filename_component(_kernhost_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_kernhost_prefix "${_kernhost_prefix}/../../.." ABSOLUTE)
set(kernhost_EXECUTABLE "${_kernhost_prefix}/bin/kernhost")

if(NOT TARGET kernhost::kernhost)
  add_library(kernhost::kernhost SHARED IMPORTED)
  set_target_properties(kernhost::kernhost PROPERTIES
    IMPORTED_LOCATION "${_kernhost_prefix}/lib/kernhost/lib/libkernhost.so"
    INTERFACE_INCLUDE_DIRECTORIES "${_kernhost_prefix}/include"
    # CMake's own search path is dropped when the application is installed.
    INTERFACE_LINK_LIBRARIES "-Wl,-rpath,\"${_kernhost_prefix}/lib/kernhost/lib\";-pthread")
  if(CMAKE_CXX_COMPILER_LOADED)
    set_property(TARGET kernhost::kernhost PROPERTY INTERFACE_COMPILE_FEATURES cxx_std_17)
  endif()
endif()
unset(_kernhost_prefix)
