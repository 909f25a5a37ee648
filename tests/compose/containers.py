"""A Compose project under a name of its own, and what can be done to its containers."""

import os
import shlex
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tests.harness import ROOT
from tests.harness.waiting import until

DUCKDB_IMAGE = "psi-test-duckdb"
PATIENCE_SECONDS = 120


@dataclass(frozen=True)
class Engine:
    project: str
    file: Path
    client: tuple[str, ...]
    set_timeout: str
    leads: str


POSTGRES = Engine(
    "psi-test",
    ROOT / "docker-compose.yml",
    ("psql", "--quiet", "--no-align", "--tuples-only", "--command"),
    "SET pg_psi.timeout",
    "NULL::{}",
)
DUCKDB = Engine(
    "psi-test-duckdb",
    Path(__file__).parent / "duckdb" / "docker-compose.yml",
    ("python3", "/server.py", "ask"),
    "SET GLOBAL psi_timeout",
    "'{}'",
)


def run(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True, cwd=ROOT, stdin=subprocess.DEVNULL).strip()


def wait_until(what: str, holds: Callable[[], object]) -> None:
    until(holds, what, PATIENCE_SECONDS)


@cache
def compose_command() -> list[str]:
    if named := os.environ.get("COMPOSE"):
        return shlex.split(named)
    plugin = subprocess.run(["docker", "compose", "version"], capture_output=True)
    return ["docker", "compose"] if plugin.returncode == 0 else ["docker-compose"]


class Project:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    def compose(self, *args: str | Path) -> str:
        names = ("--project-name", self.engine.project, "--file", self.engine.file)
        return run(*compose_command(), *names, *args)

    def container(self, service: str) -> "Container":
        return Container(self.engine, service, self.compose("ps", "--all", "--quiet", service))


@contextmanager
def fresh_project(engine: Engine) -> Iterator[Project]:
    """Removes the containers, volumes and network afterwards, and any that were left before."""
    project, down = Project(engine), ("down", "--volumes", "--remove-orphans")
    project.compose(*down)
    try:
        yield project
    finally:
        # pytest shows them only if a test fails.
        print(project.compose("logs", "--no-color"))
        project.compose(*down)


class Container:
    def __init__(self, engine: Engine, service: str, id_: str) -> None:
        self.engine = engine
        self.service = service
        self.id = id_
        self.network = f"{engine.project}_default"

    def submit(self, sql: str) -> subprocess.Popen[str]:
        command, pipe = ["docker", "exec", self.id, *self.engine.client, sql], subprocess.PIPE
        return subprocess.Popen(command, text=True, stdout=pipe, stderr=pipe)

    def sql(self, sql: str) -> str:
        """A line for each row, with `|` between the values."""
        return run("docker", "exec", self.id, *self.engine.client, sql)

    def succeeds(self, sql: str) -> bool:
        statement = self.submit(sql)
        statement.communicate()
        return statement.returncode == 0

    def docker(self, *verb: str) -> str:
        return run("docker", *verb, self.id)

    def kill(self) -> None:
        self.docker("kill")
        self.docker("wait")

    def stop(self) -> None:
        self.docker("stop", "-t", str(PATIENCE_SECONDS))
        assert self.docker("wait") == "0", "the database did not shut down in good order"

    def start(self) -> None:
        self.docker("start")

    def unplug(self) -> None:
        """Packets are lost without a word to either side."""
        self.docker("network", "disconnect", self.network)

    def plug_in(self) -> None:
        self.docker("network", "connect", "--alias", self.service, self.network)

    def limit_sending(self, first_bytes: int, bytes_a_second: int) -> None:
        """Lets the first bytes go at full speed. A restart or a new link also ends the limit."""
        [device] = self._traffic()
        beside = ("--rm", f"--network=container:{self.id}", "--cap-add=NET_ADMIN", DUCKDB_IMAGE)
        bucket = f"tbf burst {first_bytes} rate {bytes_a_second}bps latency 200ms".split()
        run("docker", "run", *beside, "tc", "qdisc", "replace", "dev", device, "root", *bucket)

    def lift_limit(self) -> None:
        self.limit_sending(1 << 20, 1 << 30)

    def bytes_received(self) -> int:
        [counters] = self._traffic().values()
        return int(counters[0])

    def bytes_sent(self) -> int:
        [counters] = self._traffic().values()
        return int(counters[8])

    def _traffic(self) -> dict[str, list[str]]:
        table = run("docker", "exec", self.id, "cat", "/proc/net/dev")
        rows = (line.replace(":", " ").split() for line in table.splitlines())
        return {device: counters for device, *counters in rows if device.startswith("eth")}
