add_component(media kernhost_compile ffmpeg turbojpeg)
