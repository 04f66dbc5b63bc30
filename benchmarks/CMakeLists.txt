# Beside the test programs, so that it is packed with them for a GPU machine.
add_executable(bare_decoder bare_decoder.cpp)
target_link_libraries(bare_decoder PRIVATE ffmpeg Threads::Threads)
set_target_properties(bare_decoder PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/host")
