#!/usr/bin/env bash
# Builds a minimal LGPL FFmpeg as shared libraries.
# usage: build-ffmpeg.sh INSTALL_PREFIX COMPILER_PREFIX
# The source is $KERNHOST_FFMPEG_TARBALL, else ffmpeg.org's release, else Debian's copy of it.
set -euo pipefail

prefix=$1
tools=$2
version=7.1.5
sha256=de668509caf9e35e3cd162473441fdb29538c6d96ed080292b3cf9e6fc5d558f
tarball=${KERNHOST_FFMPEG_TARBALL:-$KERNHOST_DEV_CACHE/ffmpeg-$version.tar.xz}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

from_publisher() {
    printf 'file(DOWNLOAD "%s" "%s" INACTIVITY_TIMEOUT 30 EXPECTED_HASH SHA256=%s)\n' \
        "https://ffmpeg.org/releases/ffmpeg-$version.tar.xz" "$work/source.tar.xz" "$sha256" >"$work/get.cmake"
    cmake -P "$work/get.cmake" 2>/dev/null && mv "$work/source.tar.xz" "$tarball"
}

# Uses the machine's own mirror through a private configuration, so it needs no root.
# The checksum below stands in for the archive's signature.
from_debian() {
    local mirror
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m1 '/debian/$') || return
    mkdir -p "$work/apt/lists/partial" "$work/apt/none"
    echo "deb-src [trusted=yes] $mirror trixie main" >"$work/apt/sources.list"
    local apt=(apt-get -qq "-oDir::Etc::SourceList=$work/apt/sources.list" "-oDir::Cache=$work/apt"
        "-oDir::Etc::SourceParts=$work/apt/none" "-oDir::State::Lists=$work/apt/lists")
    (cd "$work/apt" && "${apt[@]}" update && "${apt[@]}" source --download-only ffmpeg) &>/dev/null &&
        mv "$work/apt/ffmpeg_$version.orig.tar.xz" "$tarball"
}

if [ ! -f "$tarball" ] && { [ -n "${KERNHOST_FFMPEG_TARBALL:-}" ] || ! { from_publisher || from_debian; }; }; then
    echo "cannot get FFmpeg's source: download ffmpeg-$version.tar.xz from ffmpeg.org" \
        "and name it in KERNHOST_FFMPEG_TARBALL" >&2
    exit 1
fi
echo "$sha256  $tarball" | sha256sum --check --status || {
    echo "$tarball is not FFmpeg $version: its checksum differs" >&2
    exit 1
}

cmake -E chdir "$work" cmake -E tar xf "$(readlink -f "$tarball")"
cd "$work/ffmpeg-$version"
# A process gets one library of each soname, and GStreamer's plug-ins need the system's full FFmpeg.
soname='SLIBNAME_WITH_MAJOR=$(SLIBNAME).$(LIBMAJOR).kernhost'
{
    PKG_CONFIG_LIBDIR=$KERNHOST_TOOLCHAIN/lib/pkgconfig ./configure --prefix=/ \
        --cc="${tools}gcc" --cxx="${tools}g++" --host-cc="${tools}gcc" --ar="${tools}ar" --nm="${tools}nm" \
        --ranlib="${tools}ranlib" --strip="${tools}strip" \
        --enable-shared --disable-static --disable-programs --disable-doc --disable-debug \
        --disable-everything --disable-autodetect \
        --disable-avdevice --disable-avfilter --disable-swresample --disable-postproc \
        --enable-pthreads --enable-zlib --enable-libopenh264 \
        --enable-ffnvcodec --enable-cuda --enable-nvdec --enable-nvenc \
        --enable-decoder=h264,hevc,vp8,vp9,mjpeg,mpeg4,png,bmp,webp,rawvideo \
        --enable-hwaccel=h264_nvdec,hevc_nvdec,vp8_nvdec,vp9_nvdec,mjpeg_nvdec,mpeg4_nvdec \
        --enable-encoder=libopenh264,h264_nvenc,png \
        --enable-parser=h264,hevc,vp8,vp9,mjpeg,mpeg4video \
        --enable-demuxer=mov,matroska,avi,mpegts,flv,h264,hevc,m4v,mjpeg,ivf,yuv4mpegpipe,rtsp,mpjpeg \
        --enable-muxer=mp4,rtsp --enable-bsf=extract_extradata \
        --enable-protocol=file,tcp,udp,rtp,http &&
        make -j"$(nproc)" "$soname" && make install "$soname" DESTDIR="$work/installed"
} >"$work/log" 2>&1 || {
    tail -n 40 "$work/log" >&2
    exit 1
}
cp COPYING.LGPLv2.1 "$work/installed/"
rm -rf "$prefix" "$prefix.partial"
mv "$work/installed" "$prefix.partial"
mv "$prefix.partial" "$prefix"
