add_component(compile kernhost_device)
embed_folder(kernhost_compile shipped_kernel_headers "${CMAKE_CURRENT_SOURCE_DIR}/headers")
embed_folder(kernhost_compile nvrtc_stand_ins "${CMAKE_CURRENT_SOURCE_DIR}/nvrtc/headers")
