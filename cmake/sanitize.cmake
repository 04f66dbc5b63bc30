# For `./dev sanitize`: the embedding cases, on a checked library in a runtime folder of its own.
# That folder borrows everything else from the ordinary build's.

set(runtime "${PROJECT_BINARY_DIR}/runtime")
set_target_properties(kernhost_library PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${runtime}/lib"
                      BUILD_RPATH "${runtime}/bundled/lib")
file(MAKE_DIRECTORY "${runtime}" "${PROJECT_BINARY_DIR}/cases")
foreach(part bundled share)
  file(CREATE_LINK "../../runtime/${part}" "${runtime}/${part}" SYMBOLIC)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/tests/embedding/*.cpp")
add_executable(embedding_cases ${sources})
target_include_directories(embedding_cases PRIVATE "${PROJECT_SOURCE_DIR}/host/include")
target_link_libraries(embedding_cases PRIVATE kernhost_library Threads::Threads)
target_link_options(embedding_cases PRIVATE "LINKER:-rpath-link,${runtime}/bundled/lib")
add_test(NAME embedding COMMAND embedding_cases WORKING_DIRECTORY "${PROJECT_BINARY_DIR}/cases")
# The interpreter is never finalised, so all that it holds would count as leaked.
set_tests_properties(embedding PROPERTIES ENVIRONMENT
  "KERNHOST_DEVICE=cpu;ASAN_OPTIONS=detect_leaks=0;TSAN_OPTIONS=suppressions=${PROJECT_SOURCE_DIR}/tests/embedding/tsan.supp")

# The test programs look for their clips three folders up, which here is the ordinary build's.
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/tests/fixtures" "${PROJECT_BINARY_DIR}/../tests/fixtures" SYMBOLIC)

# A fiber's first functions never return. That would overflow TSan's own list of calls, and leave
# ASan's marks on a stack that is used again. Their other accesses are still checked.
set_source_files_properties("${PROJECT_SOURCE_DIR}/host/device/cpu/block_runner.cpp"
  TARGET_DIRECTORY kernhost_device
  PROPERTIES COMPILE_OPTIONS "--param=tsan-instrument-func-entry-exit=0;--param=asan-stack=0")
