#!/usr/bin/env bash
# Stands between cargo and rustc. cargo-fuzz would trace every crate, and tracing makes arithmetic many times
# slower while it tells the fuzzer nothing. So only the crates that parse are traced.
set -eu

case " $* " in
*" --cfg fuzzing "*) ;;
*) exec "$@" ;;
esac

case "${CARGO_PKG_NAME:-psi-fuzz}" in
psi-core | psi-connectors | psi-engine | psi-fuzz | arrow-ipc | arrow-data | flatbuffers | serde_json | jiff | idna)
    exec "$@"
    ;;
# The network is linked, and never used.
arrow-flight | tonic* | hyper* | h2 | http* | tokio* | tower* | axum* | futures* | mio | socket2 | tracing* | rustls* | \
    rcgen | time | chrono | prost-types | roaring | tempfile | rustix | lexical* | arrow-cmp)
    extra=(-Copt-level=0)
    ;;
psi-kernel) extra=(-Coverflow-checks) ;;
*) extra=() ;;
esac

arguments=()
for argument; do
    case "$argument" in
    -Cpasses=* | -Cllvm-args=* | -Cdebug-assertions) ;;
    *) arguments+=("$argument") ;;
    esac
done
exec "${arguments[@]}" "${extra[@]}" -Cdebuginfo=0
