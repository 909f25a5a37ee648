"""From key to tag on one thread, on each backend and in the two libraries."""

import json
import os
import subprocess

from bench.measure import BenchError, Row, number
from bench.workload import Workload
from tests.harness import ROOT

EXAMPLE = ["run", "--quiet", "--release", "--locked", "-p", "psi-kernel", "--example", "bench"]


def measure(workload: Workload) -> list[Row]:
    runs = [microseconds_per_key() for _ in range(workload.runs)]
    best = {name: min(run[name] for run in runs) for name in runs[0]}
    libsodium, dalek = best["libsodium"], best["dalek"]
    return [
        Row(
            "Kernel, IFMA",
            "µs/key",
            best.get("ifma"),
            f"1/7 of libsodium ({number(libsodium)})",
            libsodium / 7,
            missing="no IFMA here",
        ),
        Row("Kernel, fallback", "µs/key", best["portable"], "plain curve25519-dalek", dalek),
    ]


def microseconds_per_key() -> dict[str, float]:
    command = [os.environ.get("CARGO", "cargo"), *EXAMPLE]
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True)
    if done.returncode != 0:
        raise BenchError(f"`{' '.join(command)}` failed")
    figures = json.loads(done.stdout.splitlines()[-1])["microseconds_per_key"]
    return {name: figure for name, figure in figures.items() if figure is not None}
