find_package(Catch2 3 REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC kernhost_device Catch2::Catch2WithMain)

# One program for each folder here, named test_FOLDER and linked to the component of that name.
file(GLOB folders LIST_DIRECTORIES ON CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *)
foreach(name ${folders})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  if(sources AND TARGET kernhost_${name})
    add_executable(test_${name} ${sources})
    target_link_libraries(test_${name} PRIVATE test_support kernhost_${name})
    target_compile_options(test_${name} PRIVATE -O0)
    add_test(NAME ${name} COMMAND test_${name})
  endif()
endforeach()
