"""The openmined.psi package as a party: the near end of `openmined_host.py`."""

import json
import os
import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from tests.harness.duckdb_party import ROOT

PYTHON = ROOT / "build" / "venv-openmined" / "bin" / "python"
HOST = Path(__file__).with_name("openmined_host.py")


def package(reveal: str) -> Callable[..., Any]:
    """One party of the package, with a key of its own."""
    key = (b"\1" + os.urandom(31)).hex()

    def call(name: str, **job: object) -> Any:
        job = {name: each.hex() if isinstance(each, bytes) else each for name, each in job.items()}
        text = json.dumps({"call": name, "key": key, "reveal": reveal == "matches", **job})
        result = json.loads(subprocess.check_output([PYTHON, HOST], input=text.encode()))
        return bytes.fromhex(result) if isinstance(result, str) else result

    return call


def emails(numbers: Iterable[int]) -> list[str]:
    """The addresses that `Party.create_emails` makes of these numbers."""
    return [f"user{n}@example.com" for n in numbers]
