"""The `psi` command, in real processes."""

import csv
import io
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb_psi
from duckdb_psi.sql import call
from tests.harness.duckdb_party import ROOT


class Psi:
    """Runs the command in a folder, as Acme unless it is given `--home`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.scratch = folder / "tmp"
        self.scratch.mkdir()
        self.home = folder / "homes" / "acme"
        self.env = os.environ | {
            "PYTHONPATH": str(ROOT / "duckdb_psi" / "python"),
            "PSI_HOME": str(self.home),
            "TMPDIR": str(self.scratch),
            "TERM": "xterm",
        }

    @contextmanager
    def start(self, *args: str, **streams: Any) -> Iterator[subprocess.Popen[str]]:
        command = [sys.executable, "-m", "duckdb_psi", *args]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        with subprocess.Popen(command, cwd=self.folder, env=self.env, text=True, **streams) as p:
            try:
                yield p
            finally:
                p.kill()

    def run(self, *args: str) -> tuple[int, str, str]:
        with self.start(*args) as process:
            out, err = process.communicate()
        return process.returncode, out, err

    def __call__(self, *args: str) -> str:
        status, out, err = self.run(*args)
        assert status == 0, err
        return out

    def fails(self, *args: str, status: int | None = None) -> str:
        got, out, err = self.run(*args)
        [line] = err.splitlines()
        assert got in ([status] if status else [1, 2]), line
        assert out == ""
        assert line.startswith("psi: ")
        return line

    def sql(self, function: str, *arguments: str, **options: object) -> list[tuple[Any, ...]]:
        """Call a function in Acme's home, without the time that a process takes."""
        with duckdb_psi.connect(home=self.home) as connection:
            texts = (
                f"SELECT CAST(COLUMNS(*) AS VARCHAR) FROM ({call(function, *arguments, **options)})"
            )
            return connection.execute(texts).fetchall()

    def write(self, name: str, text: str) -> None:
        (self.folder / name).write_text(text, "utf-8")


def records(text: str) -> list[dict[str, str]]:
    return list(csv.DictReader(io.StringIO(text)))
