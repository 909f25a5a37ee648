#!/bin/sh
# The system's ar cannot index WebAssembly.
exec zig ar "$@"
