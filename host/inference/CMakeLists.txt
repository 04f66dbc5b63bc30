add_component(inference kernhost_compile)
target_include_directories(kernhost_inference SYSTEM PRIVATE
                           "${KERNHOST_TOOLCHAIN}/include/onnxruntime/core/session")
