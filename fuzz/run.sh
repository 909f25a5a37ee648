#!/usr/bin/env bash
# [TARGETS='manifest delta'] [DURATION=600] fuzz/run.sh [an input to run again]; see README.md.
set -euo pipefail

input=${1:+$(realpath "$1")}
cd "$(dirname "$0")/.."
targets=${TARGETS:-$(grep -l '^pub fn seeds' fuzz/src/*.rs | xargs basename -s .rs)}

cargo fuzz --version >/dev/null 2>&1 || cargo install --locked cargo-fuzz
export RUSTC_WRAPPER=$PWD/fuzz/rustc.sh CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-target}/fuzz RAYON_NUM_THREADS=1
options=(--sanitizer none --features libfuzzer fuzzer)
cargo fuzz build "${options[@]}"

failed=()
for target in $targets; do
    corpus=$CARGO_TARGET_DIR/corpus/$target findings=$CARGO_TARGET_DIR/findings
    mkdir -p "$corpus" "$findings"
    echo "== $target"
    PSI_FUZZ_TARGET=$target PSI_FUZZ_CORPUS=$corpus cargo fuzz run "${options[@]}" "${input:-$corpus}" -- \
        -max_total_time="${DURATION:-600}" -max_len=4096 -timeout=60 -print_final_stats=1 \
        -artifact_prefix="$findings/$target-" || failed+=("$target")
done
if ((${#failed[@]})); then
    echo "These targets failed, and their inputs are in $findings: ${failed[*]}" >&2
    exit 1
fi
