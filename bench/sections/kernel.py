"""From key to tag on one thread, on each backend and in the two libraries."""

import json
import os
import subprocess

from bench.measure import Row, number
from bench.workload import Workload
from tests.harness import ROOT


def measure(workload: Workload) -> list[Row]:
    best = microseconds_per_key(workload, "bench")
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


def fastest_backend(times: dict[str, float]) -> str:
    """Of those that this CPU runs, the one that the extension chooses."""
    return next(name for name in ("ifma", "avx2", "neon", "portable") if name in times)


def microseconds_per_key(workload: Workload, example: str, *options: str) -> dict[str, float]:
    """The best figures that one of the workspace's examples prints. `make bench` builds them."""
    program = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release" / "examples" / example
    outputs = [
        subprocess.check_output([program, *options], text=True) for _ in range(workload.runs)
    ]
    runs = [json.loads(output.splitlines()[-1])["microseconds_per_key"] for output in outputs]
    return {name: min(run[name] for run in runs) for name in runs[0] if runs[0][name] is not None}
