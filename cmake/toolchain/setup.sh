# Sourced by ./dev. Makes the toolchain in the user's cache, under a name that follows the pins.

KERNHOST_DEV_CACHE=${KERNHOST_DEV_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/kernhost-dev}
KERNHOST_TOOLCHAIN=$KERNHOST_DEV_CACHE/toolchain-$(cat cmake/toolchain/*.txt | sha256sum | cut -c1-12)
KERNHOST_TEST_SERVERS=$KERNHOST_DEV_CACHE/servers-$(sha256sum <tests/servers.txt | cut -c1-12)
export KERNHOST_DEV_CACHE KERNHOST_TOOLCHAIN KERNHOST_TEST_SERVERS

micromamba_url=https://github.com/mamba-org/micromamba-releases/releases/download/2.3.3-0/micromamba-linux-64
micromamba_sha256=9496f94a8b78c536573c93d946ec9bba74bd9ff79ee55aaa4b546e30db8f511b

fail() {
    echo "dev: $*" >&2
    exit 1
}

fetch_micromamba() {
    local partial=$1.partial
    if command -v curl >/dev/null; then
        curl -fsSL -o "$partial" "$micromamba_url"
    else
        wget -q -O "$partial" "$micromamba_url"
    fi || fail "cannot download $micromamba_url; put micromamba, mamba or conda on PATH"
    echo "$micromamba_sha256  $partial" | sha256sum --check --status ||
        fail "the download from $micromamba_url has the wrong checksum"
    chmod +x "$partial"
    mv "$partial" "$1"
}

# usage: make_environment PREFIX PACKAGE_LIST
make_environment() {
    local installer
    installer=$(command -v micromamba || command -v mamba || command -v conda || true)
    if [ -z "$installer" ]; then
        installer=$KERNHOST_DEV_CACHE/micromamba
        [ -x "$installer" ] || fetch_micromamba "$installer"
    fi
    rm -rf "$1"
    CONDA_PKGS_DIRS=$KERNHOST_DEV_CACHE/packages "$installer" create --yes --quiet --prefix "$1" \
        --override-channels --channel conda-forge --file "$2"
}

make_toolchain() {
    [ "$(uname -sm)" = "Linux x86_64" ] || fail "the build runs on x86-64 Linux, not on $(uname -sm)"
    echo "dev: making the toolchain in $KERNHOST_TOOLCHAIN (once)" >&2
    CONDA_OVERRIDE_GLIBC=2.17 make_environment "$KERNHOST_TOOLCHAIN" cmake/toolchain/conda-linux-64.txt

    local pip=("$KERNHOST_TOOLCHAIN/bin/python" -I -m pip install --quiet --no-deps
        --only-binary=:all: --root-user-action=ignore)
    "${pip[@]}" -r cmake/toolchain/linters.txt
    for group in bundled onnxruntime tests; do
        "${pip[@]}" --no-compile --platform manylinux2014_x86_64 --platform manylinux_2_27_x86_64 \
            --target "$KERNHOST_TOOLCHAIN/wheels/$group" -r "cmake/toolchain/$group.txt"
    done
    touch "$KERNHOST_TOOLCHAIN/.complete"
}

activate_toolchain() {
    mkdir -p "$KERNHOST_DEV_CACHE"
    (
        flock 9
        [ -f "$KERNHOST_TOOLCHAIN/.complete" ] || make_toolchain
    ) 9>"$KERNHOST_DEV_CACHE/.lock"
    # The caller's build settings must not leak into a file that has to run anywhere.
    unset CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH LIBRARY_PATH PYTHONHOME PYTHONPATH
    export PATH=$KERNHOST_TOOLCHAIN/bin:$PATH
    export CCACHE_DIR=$KERNHOST_DEV_CACHE/ccache CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1
    if [ -n "${KERNHOST_TEST_DATA:-}" ]; then
        KERNHOST_TEST_DATA=$(readlink -m "$KERNHOST_TEST_DATA")
    fi
}

install_test_servers() {
    (
        flock 9
        [ ! -f "$KERNHOST_TEST_SERVERS/.complete" ] || exit 0
        echo "dev: installing the test servers in $KERNHOST_TEST_SERVERS (once)" >&2
        make_environment "$KERNHOST_TEST_SERVERS" tests/servers.txt
        touch "$KERNHOST_TEST_SERVERS/.complete"
    ) 9>"$KERNHOST_DEV_CACHE/.servers.lock"
}
