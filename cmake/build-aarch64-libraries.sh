#!/usr/bin/env bash
# Cross-builds the libraries that the x86-64 file takes ready-made from the toolchain.
# usage: build-aarch64-libraries.sh INSTALL_PREFIX COMPILER_PREFIX PREFIX_OF_OPENSSL
set -euo pipefail
source "$(dirname "$0")/sources.sh"

prefix=$1
tools=$2
openssl=$3
installed=$work/installed

# usage: with_cmake SOURCE_FOLDER OPTION...
with_cmake() {
    quietly cmake -S "$1" -B objects -G Ninja -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
        -DCMAKE_C_COMPILER="${tools}gcc" -DCMAKE_CXX_COMPILER="${tools}g++" -DCMAKE_BUILD_TYPE=Release \
        -DCMAKE_C_FLAGS_RELEASE="-O2 -DNDEBUG" -DCMAKE_CXX_FLAGS_RELEASE="-O2 -DNDEBUG" \
        -DCMAKE_POSITION_INDEPENDENT_CODE=ON -DCMAKE_POLICY_VERSION_MINIMUM=3.5 \
        -DCMAKE_INSTALL_PREFIX="$installed" -DCMAKE_INSTALL_LIBDIR=lib "${@:2}"
    quietly cmake --build objects --parallel "$jobs" --target install
}

# usage: keep_licence NAME "VERSION: LICENCE" FILE...
keep_licence() {
    mkdir -p "$installed/licenses/$1"
    cp "${@:3}" "$installed/licenses/$1"
    echo "$1 $2" >>"$installed/licenses/INDEX.txt"
}

enter_source "$KERNHOST_DEV_CACHE/openh264-2.6.0.tar" https://github.com/cisco/openh264/archive/v2.6.0.tar.gz \
    558544ad358283a7ab2930d69a9ceddf913f4a51ee9bf1bfb9e377322af81a69 \
    openh264 52fc65775e03abe70f3f453c3c57fa7b31c71fe240de84da53d75f2ddc7dd519
quietly make -j"$jobs" install-shared OS=linux ARCH=arm64 CC="${tools}gcc" CXX="${tools}g++" \
    AR="${tools}ar" PREFIX="$prefix" DESTDIR="$work/openh264"
mv "$work/openh264$prefix" "$installed"
keep_licence openh264 "2.6.0: BSD-2-Clause" LICENSE

enter_source "$KERNHOST_DEV_CACHE/yaml-cpp-0.8.0.tar" \
    https://github.com/jbeder/yaml-cpp/archive/refs/tags/0.8.0.tar.gz \
    fbe74bbdcee21d656715688706da3c8becfd946d92cd44705cc6098bb23b3a16 \
    yaml-cpp 32c85a5f36633a9005b20261b35fccb0d8ec69e9ef16c67de7d5d007944e3709
with_cmake . -DYAML_CPP_BUILD_{CONTRIB,TESTS,TOOLS}=OFF -DYAML_CPP_FORMAT_SOURCE=OFF
keep_licence yaml-cpp "0.8.0: MIT" LICENSE

enter_source "$KERNHOST_DEV_CACHE/zstd-1.5.7.tar" https://github.com/facebook/zstd/archive/v1.5.7.tar.gz \
    37d7284556b20954e56e1ca85b80226768902e2edabd3b649e9e72c0c9012ee3 \
    libzstd 0c092ef267edce57ba7f3f2645c861f72eaf5e76273c6c3632869423464b90a5
with_cmake build/cmake -DZSTD_BUILD_{PROGRAMS,SHARED,TESTS,DICTBUILDER}=OFF -DZSTD_LEGACY_SUPPORT=OFF \
    -DZSTD_MULTITHREAD_SUPPORT=ON
keep_licence zstd "1.5.7: BSD-3-Clause" LICENSE

enter_source "$KERNHOST_DEV_CACHE/mosquitto-2.0.21.tar" \
    https://mosquitto.org/files/source/mosquitto-2.0.21.tar.gz \
    7ad5e84caeb8d2bb6ed0c04614b2a7042def961af82d87f688ba33db857b899d \
    mosquitto 551daff96cd0675faf888f8881536177934424ecc45924fecf94cffe207f6e81
with_cmake . -DWITH_{APPS,BROKER,CJSON,CLIENTS,LIB_CPP,PLUGINS}=OFF -DDOCUMENTATION=OFF \
    -DOPENSSL_ROOT_DIR="$openssl"
keep_licence mosquitto "2.0.21: EPL-2.0 OR BSD-3-Clause" LICENSE.txt epl-v20 edl-v10

publish "$prefix"
