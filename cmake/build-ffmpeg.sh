#!/usr/bin/env bash
# Builds a minimal LGPL FFmpeg as shared libraries.
# usage: build-ffmpeg.sh INSTALL_PREFIX COMPILER_PREFIX [PREFIX_OF_AARCH64_LIBRARIES...]
# The source is $KERNHOST_FFMPEG_TARBALL, else ffmpeg.org's release, else Debian's copy of it.
set -euo pipefail
source "$(dirname "$0")/sources.sh"

prefix=$1
tools=$2
shift 2
version=7.1.5
enter_source "${KERNHOST_FFMPEG_TARBALL:-$KERNHOST_DEV_CACHE/ffmpeg-$version.tar.xz}" \
    "https://ffmpeg.org/releases/ffmpeg-$version.tar.xz" \
    de668509caf9e35e3cd162473441fdb29538c6d96ed080292b3cf9e6fc5d558f ffmpeg

cross=()
export PKG_CONFIG_LIBDIR=
for libraries in "$@"; do
    cross+=(--enable-cross-compile --arch=aarch64 --target-os=linux
        "--extra-cflags=-I$libraries/include" "--extra-ldflags=-Wl,-rpath-link,$libraries/lib")
    PKG_CONFIG_LIBDIR+=$libraries/lib/pkgconfig:
done
PKG_CONFIG_LIBDIR+=$KERNHOST_TOOLCHAIN/lib/pkgconfig

quietly ./configure --prefix=/ "${cross[@]}" \
    --cc="${tools}gcc" --cxx="${tools}g++" --ar="${tools}ar" --nm="${tools}nm" \
    --ranlib="${tools}ranlib" --strip="${tools}strip" \
    --host-cc="$KERNHOST_TOOLCHAIN/bin/x86_64-conda-linux-gnu-gcc" \
    --enable-shared --disable-static --disable-programs --disable-doc --disable-debug \
    --disable-everything --disable-autodetect \
    --disable-avdevice --disable-swresample --disable-postproc \
    --enable-pthreads --enable-zlib --enable-libopenh264 \
    --enable-ffnvcodec --enable-cuda --enable-nvdec --enable-nvenc \
    --enable-decoder=h264,hevc,vp8,vp9,mjpeg,mpeg4,png,bmp,webp,rawvideo \
    --enable-hwaccel=h264_nvdec,hevc_nvdec,vp8_nvdec,vp9_nvdec,mjpeg_nvdec,mpeg4_nvdec \
    --enable-encoder=libopenh264,h264_nvenc,png \
    --enable-parser=h264,hevc,vp8,vp9,mjpeg,mpeg4video \
    --enable-demuxer=mov,matroska,avi,mpegts,flv,h264,hevc,m4v,mjpeg,ivf,yuv4mpegpipe,rtsp,mpjpeg \
    --enable-muxer=mp4,rtsp --enable-bsf=extract_extradata --enable-filter=bwdif \
    --enable-protocol=file,tcp,udp,rtp,http
# A process gets one library of each soname, and GStreamer's plug-ins need the system's full FFmpeg.
soname='SLIBNAME_WITH_MAJOR=$(SLIBNAME).$(LIBMAJOR).kernhost'
quietly make -j"$jobs" "$soname"
quietly make install "$soname" DESTDIR="$work/installed"
cp COPYING.LGPLv2.1 "$work/installed/"
publish "$prefix"
