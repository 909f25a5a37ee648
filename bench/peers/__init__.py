"""The systems we are compared with.

Each `*_worker.py` runs in the peers' own environment, and reports its cost in a JSON file.
"""

import json
import os
import subprocess
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.measure import BenchError, Sample
from tests.harness import ROOT

PYTHON = ROOT / "build" / "venv-peers" / "bin" / "python"
TIMEOUT_SECONDS = 1800


@dataclass
class Phases:
    samples: dict[str, Sample]
    matches: list[str]


def run_workers(
    script: str, folder: Path, jobs: dict[str, dict[str, Any]], python: Path = PYTHON
) -> list[Any]:
    """Run a process for each job, all at once, and return their reports."""
    if not python.exists():
        raise BenchError("the peers are not installed: run `make bench`")
    worker = str(Path(__file__).with_name(script))
    folder.mkdir(exist_ok=True)
    with ExitStack() as stack:
        running = {}
        for name, job in jobs.items():
            log = stack.enter_context((folder / f"{name}.log").open("wb"))
            command = [str(python), worker, json.dumps(job), f"{name}.json"]
            env = {
                **os.environ,
                "TMPDIR": str(folder),
                "PYTHONPATH": f"{ROOT}:{ROOT}/duckdb_psi/python",
            }
            process = subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log)
            running[name] = stack.enter_context(process)
            stack.callback(process.kill)
        wait_for(running, folder)
    return [json.loads((folder / f"{name}.json").read_text()) for name in jobs]


def wait_for(running: dict[str, "subprocess.Popen[bytes]"], folder: Path) -> None:
    """Stop at the first failure, since the other party would wait for the dead one."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while any(process.poll() != 0 for process in running.values()):
        for name, process in running.items():
            if process.returncode or time.monotonic() > deadline:
                log = (folder / f"{name}.log").read_text(errors="replace")
                raise BenchError(f"the peer's {name} failed or timed out:\n{log[-2000:]}")
        time.sleep(0.2)
