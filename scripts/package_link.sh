#!/bin/sh
# A linker for rustc, which links against the glibc that $ZIG_TARGET names, such as x86_64-linux-gnu.2.28.
exec cargo-zigbuild zig cc -- -target "$ZIG_TARGET" "$@"
