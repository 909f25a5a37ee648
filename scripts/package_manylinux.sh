#!/bin/sh
# Builds the DuckDB extension for an older glibc than this machine's, or for another processor.
# Zig brings the headers and symbols of each glibc. The tools of requirements/dist.txt must be on the PATH.
set -eu

if [ $# != 3 ]; then
    echo "Usage: $0 <x86_64 or aarch64> <glibc version> <extension to write>" >&2
    exit 1
fi
machine=$1
glibc=$2
extension=$3
TARGET=$machine-unknown-linux-gnu
target_dir=${CARGO_TARGET_DIR:-target}

# From 2.38 on, glibc's headers turn calls such as strtol into names that no earlier glibc has.
usual_build_fits() {
    minor=$(getconf GNU_LIBC_VERSION | cut -d . -f 2)
    [ "$machine" = "$(uname -m)" ] && [ "$minor" -lt 38 ]
}

# Compiles only the last crate. A symbol that the older glibc lacks fails the link, because of `-z defs`.
# The library gets a name of its own, so that `make build` cannot replace it meanwhile.
link_usual_build() {
    mkdir -p "$target_dir/manylinux"
    library=$target_dir/manylinux/libduckdb_psi.so
    ZIG_TARGET=$machine-linux-gnu.$glibc "${CARGO:-cargo}" rustc --release --locked --package duckdb_psi -- \
        --emit "link=$library" -C "linker=$PWD/scripts/package_link.sh" -C link-arg=-Wl,-z,defs
}

build_everything() {
    # shellcheck source=scripts/rust_target.sh
    . scripts/rust_target.sh
    library=$target_dir/manylinux/$TARGET/release/libduckdb_psi.so
    cargo-zigbuild zigbuild --release --locked --package duckdb_psi ${build_std:+"$build_std"} \
        --target "$TARGET.$glibc" --target-dir "$target_dir/manylinux"
}

if usual_build_fits; then
    link_usual_build
else
    build_everything
fi
python3 scripts/package_extension.py --machine "$machine" "$library" "$extension"
