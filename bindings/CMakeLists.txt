add_component(bindings kernhost_pipeline Python::Python)
target_include_directories(kernhost_bindings PUBLIC "${PROJECT_SOURCE_DIR}")
# Keeps our pybind11 state apart from torch's, which throws through another copy of libstdc++.
target_compile_definitions(kernhost_bindings PRIVATE [[PYBIND11_COMPILER_TYPE="kernhost"]])
target_include_directories(kernhost_bindings SYSTEM PRIVATE
                           "${KERNHOST_TOOLCHAIN}/include/onnxruntime/core/session")
