"""DuckDB as a party: the near end of `duckdb_host.py`."""

import itertools
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from tests.harness.party import Party, Result, SqlError, literal

ROOT = Path(__file__).resolve().parents[2]
EXTENSION = ROOT / "build" / "psi.duckdb_extension"
HOST = Path(__file__).with_name("duckdb_host.py")
EXIT_SECONDS = 20


class DuckDbParty(Party):
    engine = "duckdb"

    def __init__(
        self,
        folder: Path,
        env: Mapping[str, str] | None = None,
        *,
        python: Path = Path(sys.executable),
        in_memory: bool = False,
        read_only: bool = False,
    ) -> None:
        super().__init__(folder, env)
        self.python = python
        self.database = ":memory:" if in_memory else str(folder / "data.duckdb")
        self.read_only = read_only
        self._host: Host | None = None

    def open(self) -> None:
        if not EXTENSION.exists():
            raise FileNotFoundError(f"{EXTENSION} is missing: run `make build`")
        self._host = Host(self.python, self.folder, self.env)
        self._ask("open", self.database, self.read_only, str(EXTENSION)).result()

    def close(self) -> None:
        host, self._host = self._host, None
        if host:
            host.close()

    def kill(self) -> None:
        host, self._host = self._host, None
        if host:
            host.kill()

    def submit(self, sql: str, session: str = "main") -> Future[Result]:
        return self._ask("execute", session, sql)

    def cancel(self, session: str = "main") -> None:
        self._ask("interrupt", session).result()

    def configure(self, setting: str, value: object) -> None:
        self.sql(f"SET GLOBAL psi_{setting} = {literal(value)}")

    def rows_of(self, table: str) -> str:
        return literal(table)

    def load_csv(self, table: str, path: Path) -> None:
        self.sql(f"COPY {table} FROM {literal(path)} (FORMAT csv, HEADER)")

    def cpu_seconds(self) -> float:
        return float(self._ask("cpu_seconds").result().rows[0][0])

    @property
    def home(self) -> Path:
        return self.folder / "data.duckdb.psi"

    def pids(self) -> list[int]:
        return [self._host.pid] if self._host else []

    def define_frame(self, name: str, library: str, columns: Mapping[str, list[Any]]) -> None:
        """Make a `pandas` or `pyarrow` frame, as a Python variable of the database's process."""
        self._ask("define_frame", name, library, columns).result()

    def _ask(self, method: str, *args: object) -> Future[Result]:
        if not self._host:
            raise RuntimeError(f"the database in {self.folder} is not open")
        return self._host.ask(method, args)


class Host:
    """A child process that answers numbered requests, several at a time."""

    def __init__(self, python: Path, folder: Path, env: Mapping[str, str]) -> None:
        near, far = socket.socketpair()
        with far:
            self._process = subprocess.Popen(
                [python, HOST, str(far.fileno())],
                pass_fds=[far.fileno()],
                cwd=folder,
                env={**os.environ, **env},
            )
        self.pid = self._process.pid
        self._link = Connection(near.detach())
        self._numbers = itertools.count()
        self._pending: dict[int, Future[Result]] = {}
        self._reader = threading.Thread(target=self._read_replies, daemon=True)
        self._reader.start()

    def ask(self, method: str, args: tuple[object, ...]) -> Future[Result]:
        number = next(self._numbers)
        future = self._pending[number] = Future()
        self._link.send((number, method, args))
        return future

    def close(self) -> None:
        """A crash or a hang on the way out is a failure too."""
        try:
            if self._process.poll() is None:
                self._link.send(None)
            status = self._process.wait(EXIT_SECONDS)
        finally:
            self.kill()
        if status != 0:
            raise RuntimeError(f"the database process ended with status {status}")

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        self._reader.join()
        self._link.close()

    def _read_replies(self) -> None:
        while True:
            try:
                number, outcome, payload = self._link.recv()
            except (EOFError, OSError):
                break
            future = self._pending.pop(number)
            if outcome == "ok":
                future.set_result(Result(*payload))
            else:
                future.set_exception((SqlError if outcome == "sql" else RuntimeError)(payload))
        status = self._process.wait()
        for future in list(self._pending.values()):
            future.set_exception(RuntimeError(f"the database process ended with status {status}"))
