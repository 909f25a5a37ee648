#!/bin/sh
# Runs the kernel's and the core's tests for 64-bit ARM under QEMU. The arguments go to `cargo test`.
set -eu
TARGET=aarch64-unknown-linux-gnu

scripts/ensure_packages.sh qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross

. scripts/rust_target.sh

export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER='qemu-aarch64 -L /usr/aarch64-linux-gnu'
# Two tests of large circuits are left out: their emulated AES takes many minutes. So is one that starts its own
# program again, which QEMU does not follow.
exec cargo test --release --locked $build_std --target $TARGET --target-dir "${CARGO_TARGET_DIR:-target}/arm" \
    --package psi-kernel --package psi-core --features psi-core/threads --tests --no-fail-fast "$@" \
    -- --skip random_plans_equal_a_plain_join --skip the_widest_payload --skip the_environment_can_force
