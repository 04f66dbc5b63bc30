# Sourced by ./dev. Makes what the cross build needs besides the x86-64 toolchain, whose programs
# and header-only libraries it uses too.

KERNHOST_AARCH64=$KERNHOST_DEV_CACHE/aarch64-$(
    cat cmake/toolchain/aarch64/{compiler,libraries}.txt cmake/toolchain/{bundled,onnxruntime,tests}.txt | short_hash
)
KERNHOST_EMULATOR=$KERNHOST_DEV_CACHE/emulator-$(short_hash <tools/emulator/packages.txt)
export KERNHOST_AARCH64 KERNHOST_EMULATOR

make_cross_toolchain() {
    local pins=cmake/toolchain/aarch64
    make_environment "$KERNHOST_AARCH64/compiler" $pins/compiler.txt
    CONDA_SUBDIR=linux-aarch64 make_environment "$KERNHOST_AARCH64/libraries" $pins/libraries.txt --no-deps
    install_wheels "$KERNHOST_AARCH64/libraries" aarch64
}

install_cross_toolchain() {
    make_once "the aarch64 toolchain" "$KERNHOST_AARCH64" make_cross_toolchain
}

install_emulator() {
    make_once "the emulator" "$KERNHOST_EMULATOR" make_environment "$KERNHOST_EMULATOR" tools/emulator/packages.txt
}
