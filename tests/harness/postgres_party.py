"""PostgreSQL as a party: a cluster of its own, reached through a Unix socket."""

import fcntl
import os
import re
import shutil
import signal
import subprocess
import time
import weakref
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import ClassVar

import psycopg
from psycopg.rows import TupleRow
from psycopg.types.string import TextLoader

from tests.harness.party import Party, Result, SqlError, literal
from tests.harness.postgres_install import (
    as_server,
    initdb,
    install,
    run_alone,
    run_program,
    server_folder,
    template,
)

EXIT_SECONDS = 20
CRASH = re.compile(
    r"terminated by signal|all server processes terminated|PANIC|TRAP|WARNING(?!.*were not asked)"
)
WORKER = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'pg_psi server'"


class PostgresError(SqlError):
    def __init__(self, error: psycopg.Error) -> None:
        super().__init__(str(error))
        self.sqlstate = error.sqlstate


class PostgresParty(Party):
    """The session `main` is the superuser's. One named `as:alice` logs in as that role.

    Clusters share some files through links, unless `own_files`: the server's tools need that.
    """

    engine = "postgres"
    defaults: ClassVar[dict[str, str]] = {"shared_buffers": "32MB", "autovacuum": "off"}

    def __init__(
        self,
        folder: Path,
        env: Mapping[str, str] | None = None,
        *,
        encoding: str = "UTF8",
        extension: bool = True,
        config: Mapping[str, str] | None = None,
        own_files: bool = False,
    ) -> None:
        super().__init__(folder, env)
        self.root = server_folder()
        weakref.finalize(self, shutil.rmtree, self.root, ignore_errors=True)
        self.data = self.root / "data"
        self.log = folder / "postgres.log"
        self.encoding = encoding
        self.extension = extension
        self.own_files = own_files
        self.config = {**self.defaults, **(config or {})}
        self.database = "org"
        self._server: subprocess.Popen[bytes] | None = None
        self._sessions: dict[str, tuple[psycopg.Connection[TupleRow], ThreadPoolExecutor]] = {}

    def open(self) -> None:
        fresh = not self.data.exists()
        if fresh and self.own_files:
            initdb(self.data, self.encoding)
            run_alone(self.data, "CREATE DATABASE org")
        elif fresh:
            subprocess.run(["cp", "-a", template(self.encoding), self.data], check=True)
        config = {"listen_addresses": "", "unix_socket_directories": self.root, **self.config}
        command = [str(install().programs / "postgres"), "-D", str(self.data)]
        with self.log.open("wb") as log:
            self._server = subprocess.Popen[bytes](
                [*command, *(f"--{name}={value}" for name, value in config.items())],
                stdout=log,
                stderr=log,
                cwd=self.root,
                env={**os.environ, "HOME": str(self.root), **self.env},
                **as_server(),
            )
        self._wait_for_start()
        if fresh and self.extension:
            self.sql("CREATE EXTENSION pg_psi")

    def close(self) -> None:
        """A crash or a warning at any time before is a failure too."""
        if not self._server:
            return
        try:
            self._server.send_signal(signal.SIGINT)
            status = self._server.wait(EXIT_SECONDS)
        finally:
            self.kill()
        log = self.log.read_text(errors="replace")
        if status != 0 or CRASH.search(log):
            raise RuntimeError(f"the cluster ended with status {status}:\n{log[-4000:]}")

    def kill(self) -> None:
        if not self._server:
            return
        if self._server.poll() is None:
            self._server.send_signal(signal.SIGSTOP)
            children = self._children()
            for pid in [*children, self._server.pid]:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            self._server.wait()
            while any(_stat(pid)[:1] not in ([], ["Z"]) for pid in children):
                time.sleep(0.01)
        self._server = None
        for session in list(self._sessions):
            self.disconnect(session)

    def submit(self, sql: str, session: str = "main") -> Future[Result]:
        if session not in self._sessions:
            user = session.removeprefix("as:") if session.startswith("as:") else "postgres"
            self._sessions[session] = self._connect(self.database, user), ThreadPoolExecutor(1)
        connection, thread = self._sessions[session]
        return thread.submit(_execute, connection, sql)

    def disconnect(self, session: str = "main") -> None:
        connection, thread = self._sessions.pop(session)
        thread.shutdown()
        connection.close()

    def cancel(self, session: str = "main") -> None:
        self._sessions[session][0].cancel_safe()

    def configure(self, setting: str, value: object) -> None:
        self.sql(f"ALTER DATABASE org SET pg_psi.{setting} = {literal(value)}")
        self.sql(f"SET pg_psi.{setting} = {literal(value)}")

    def rows_of(self, table: str) -> str:
        return f"NULL::{table}"

    def load_csv(self, table: str, path: Path) -> None:
        self.client("psql", "-qc", f"\\copy {table} FROM {literal(path)} (FORMAT csv, HEADER)")
        self.sql(f"VACUUM ANALYZE {table}")

    def cpu_seconds(self) -> float:
        """Of the whole cluster: its live processes to the nanosecond, and ended ones in ticks."""
        assert self._server
        ended = sum(map(int, _stat(self._server.pid)[13:15])) / os.sysconf("SC_CLK_TCK")
        return ended + sum(map(_cpu_clock, self.pids()))

    def pids(self) -> list[int]:
        return [self._server.pid, *self._children()] if self._server else []

    @property
    def home(self) -> Path:
        oid = self.value("SELECT oid FROM pg_database WHERE datname = current_database()")
        return self.data / "pg_psi" / str(oid)

    def master_key_files(self) -> list[Path]:
        return [*self.data.glob("pg_psi/keys/*.key"), *self.root.glob(".pg_psi/*.key")]

    @contextmanager
    def master_key_at_rest(self) -> Iterator[list[Path]]:
        """A background worker may still be at work after a call. It waits for the folder's lock."""
        folder = os.open(self.data / "pg_psi/keys", os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield self.master_key_files()
        finally:
            fcntl.flock(folder, fcntl.LOCK_UN)
            os.close(folder)

    def standby(self, folder: Path) -> "PostgresParty":
        """A streaming copy of this cluster, not yet started. It needs `own_files`."""
        copy = PostgresParty(folder, config=self.config)
        options = ["--no-sync", "--checkpoint=fast", "--write-recovery-conf", "-U", "postgres"]
        run_program("pg_basebackup", *options, "-h", self.root, "-D", copy.data, folder=copy.root)
        return copy

    def client(
        self, program: str, *args: str | Path, user: str = "postgres", database: bool = True
    ) -> None:
        """Run `pg_dump`, `psql` or their like on the database."""
        target = ["-h", str(self.root), "-U", user, *(["-d", self.database] if database else [])]
        subprocess.run([install().clients / program, *target, *args], check=True)

    def _connect(self, database: str, user: str = "postgres") -> psycopg.Connection[TupleRow]:
        connection = psycopg.connect(
            host=str(self.root),
            dbname=database,
            user=user,
            client_encoding="UTF8",
            autocommit=True,
            prepare_threshold=None,
        )
        # As DuckDB's client gives it.
        connection.adapters.register_loader("jsonb", TextLoader)
        return connection

    def _wait_for_start(self) -> None:
        while self._server and self._server.poll() is None:
            with suppress(psycopg.OperationalError):
                return self._connect(self.database).close()
            time.sleep(0.01)
        raise RuntimeError(f"the cluster did not start:\n{self.log.read_text()}")

    def _children(self) -> list[int]:
        parent = [str(self._server.pid if self._server else None)]
        pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
        return [pid for pid in pids if _stat(pid)[1:2] == parent]


def _execute(connection: psycopg.Connection[TupleRow], sql: str) -> Result:
    try:
        cursor = connection.execute(sql.encode())
    except psycopg.Error as error:
        if error.sqlstate is None:
            raise
        raise PostgresError(error) from None
    while cursor.nextset():
        pass
    if cursor.description is None:
        return Result([], [])
    return Result([column.name for column in cursor.description], cursor.fetchall())


def _stat(pid: int) -> list[str]:
    """The fields of /proc/<pid>/stat from the state on; none for a process that is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return []


def _cpu_clock(pid: int) -> float:
    try:
        # The id that clock_getcpuclockid(3) gives on Linux.
        return time.clock_gettime(~pid << 3 | 2)
    except OSError:
        return 0
