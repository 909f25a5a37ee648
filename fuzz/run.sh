#!/usr/bin/env bash
# [TARGETS='manifest delta'] [DURATION=600] [JOBS=2] fuzz/run.sh [an input to run again]; see README.md.
set -euo pipefail

input=${1:+$(realpath "$1")}
cd "$(dirname "$0")/.."
targets=${TARGETS:-$(grep -l '^pub fn seeds' fuzz/src/*.rs | xargs basename -s .rs)}

cargo fuzz --version >/dev/null 2>&1 || cargo install --locked cargo-fuzz
export RUSTC_WRAPPER=$PWD/fuzz/rustc.sh CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-target}/fuzz RAYON_NUM_THREADS=1
options=(--sanitizer none --features libfuzzer fuzzer)
cargo fuzz build "${options[@]}"

logs=$CARGO_TARGET_DIR/logs findings=$CARGO_TARGET_DIR/findings
rm -rf "$logs"
mkdir -p "$logs" "$findings"

fuzz() {
    local corpus=$CARGO_TARGET_DIR/corpus/$1 log=$logs/$1.log
    mkdir -p "$corpus"
    if PSI_FUZZ_TARGET=$1 PSI_FUZZ_CORPUS=$corpus cargo fuzz run "${options[@]}" "${input:-$corpus}" -- \
        -max_total_time="${DURATION:-600}" -max_len=4096 -timeout=60 -print_final_stats=1 \
        -artifact_prefix="$findings/$1-" >"$log" 2>&1; then
        echo "$1: $(grep -E '^(Done|Executed) ' "$log")"
    else
        tail -n 60 "$log" >&2
        echo "$1" >>"$logs/failed"
    fi
}

for target in $targets; do
    while (($(jobs -pr | wc -l) >= ${JOBS:-$(nproc)})); do wait -n; done
    fuzz "$target" &
done
wait
if [ -f "$logs/failed" ]; then
    echo "These targets failed: $(xargs <"$logs/failed"). See $logs, and their inputs in $findings." >&2
    exit 1
fi
