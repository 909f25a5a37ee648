#!/bin/sh
# zig as the C compiler for WebAssembly. It has its own name for the target.
exec zig cc "$@" --target=wasm32-wasi
