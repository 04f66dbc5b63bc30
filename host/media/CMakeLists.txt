add_component(media kernhost_compile ffmpeg turbojpeg)
# The linker must also find what FFmpeg's libraries need: OpenH264 and zlib.
target_link_options(kernhost_media INTERFACE "LINKER:-rpath-link,${KERNHOST_TOOLCHAIN}/lib")
