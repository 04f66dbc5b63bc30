# Not add_component, which would take in programs/ and its main functions.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(kernhost_payload STATIC ${sources})
target_link_libraries(kernhost_payload PUBLIC zstd kernhost_core)
note_layer(kernhost_payload "${CMAKE_CURRENT_SOURCE_DIR}")

file(REAL_PATH "${KERNHOST_LIBRARIES}/lib/libstdc++.so.6" libstdcxx)
cmake_path(GET libstdcxx FILENAME libstdcxx)
target_compile_definitions(kernhost_payload PRIVATE
  KERNHOST_BUNDLED_LIBSTDCXX="${libstdcxx}"
  KERNHOST_BUNDLED_LIBPYTHON="libpython${Python_VERSION_MAJOR}.${Python_VERSION_MINOR}.so.1.0"
  KERNHOST_MULTIARCH="${CMAKE_SYSTEM_PROCESSOR}-linux-gnu")

# These need only glibc, and export nothing that a library loaded later could bind to.
foreach(program launcher python packer)
  add_executable(payload_${program} programs/${program}.cpp)
  target_link_libraries(payload_${program} PRIVATE kernhost_payload)
  target_link_options(payload_${program} PRIVATE -static-libstdc++ -static-libgcc
                      LINKER:--gc-sections,--as-needed,--exclude-libs,ALL)
endforeach()
