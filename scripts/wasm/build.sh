#!/bin/sh
# Builds the querier as WebAssembly, and leaves it at $1. zig must be on the PATH: it compiles the C libraries.
set -eu
TARGET=wasm32-wasip1
STD_CRATES=std,panic_abort
. scripts/rust_target.sh

tools=$PWD/scripts/wasm
folder=${CARGO_TARGET_DIR:-target}/wasm
export CC_wasm32_wasip1="$tools/cc.sh" AR_wasm32_wasip1="$tools/ar.sh"
flags='-C target-feature=+simd128'
# A standard library that is built from source comes without a C library, so zig links in its own.
if [ -n "$build_std" ]; then
    flags="$flags -C link-self-contained=no -C linker=$tools/link-clang"
fi

CARGO_TARGET_WASM32_WASIP1_RUSTFLAGS=$flags \
    cargo build --locked $build_std --profile browser --target $TARGET --target-dir "$folder" --package psi-browser
mkdir -p "$(dirname "$1")"
cp "$folder/$TARGET/browser/psi-querier.wasm" "$1"
