"""One organisation's database, whatever its engine."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

Row = tuple[Any, ...]


@dataclass
class Result:
    columns: list[str]
    rows: list[Row]


class SqlError(Exception):
    """A statement failed. A database that dies raises something else, so it never passes a test."""


class Party(ABC):
    """A database in its own process, with all its files under `folder`.

    An engine supplies the abstract methods. Tests that use only this class run on every engine.
    """

    engine: ClassVar[str]

    def __init__(self, folder: Path, env: Mapping[str, str] | None = None) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.env = dict(env or {})

    @abstractmethod
    def open(self) -> None:
        """Start the process, on the files that an earlier one left."""

    @abstractmethod
    def close(self) -> None:
        """Shut down in good order. Does nothing to a database that is down."""

    @abstractmethod
    def kill(self) -> None:
        """End the process with no chance to clean up."""

    @abstractmethod
    def submit(self, sql: str, session: str = "main") -> Future[Result]:
        """Start a statement. Each session name is a connection of its own."""

    @abstractmethod
    def cancel(self, session: str = "main") -> None:
        """Do what Ctrl-C does in the engine's client."""

    @abstractmethod
    def configure(self, setting: str, value: object) -> None:
        """Change one of the extension's settings, named without the engine's prefix."""

    @abstractmethod
    def rows_of(self, table: str) -> str:
        """How `table` is written as the source of `psi.join`."""

    @abstractmethod
    def load_csv(self, table: str, path: Path) -> None:
        """Add the rows of a file with a header to a table."""

    @abstractmethod
    def cpu_seconds(self) -> float:
        """User and system time so far, over all threads."""

    @property
    def cache(self) -> Path:
        """The folder of downloaded filters."""
        return self.home / "cache"

    @property
    @abstractmethod
    def home(self) -> Path:
        """The folder of the extension's local files."""

    @abstractmethod
    def pids(self) -> list[int]:
        """The database's processes."""

    def memory_bytes(self) -> int:
        """Resident memory that is neither shared nor a file's, the extension's included."""
        total = 0
        for pid in self.pids():
            with suppress(OSError):
                status = Path(f"/proc/{pid}/status").read_text()
                total += sum(map(int, re.findall(r"RssAnon:\s*(\d+)", status))) << 10
        return total

    def master_key_files(self) -> list[Path]:
        return list(self.home.glob("master.key"))

    @contextmanager
    def master_key_at_rest(self) -> Iterator[list[Path]]:
        """The key's files, which the database does not mend from one another meanwhile."""
        yield self.master_key_files()

    def sql(self, sql: str, session: str = "main") -> list[Row]:
        return self.submit(sql, session).result().rows

    def value(self, sql: str) -> Any:
        [(value,)] = self.sql(sql)
        return value

    def records(self, sql: str) -> list[dict[str, Any]]:
        result = self.submit(sql).result()
        return [dict(zip(result.columns, row, strict=True)) for row in result.rows]

    def call(self, function: str, /, *args: object, **options: object) -> dict[str, Any]:
        """Call a `psi` function that returns one row."""
        [record] = self.records(call_sql(function, *args, **options))
        return record

    def create_emails(self, table: str, numbers: range) -> None:
        """Make a table `(n, email)` with a row for each number."""
        self.sql(
            f"CREATE TABLE {table} AS SELECT n, 'user' || n || '@example.com' AS email "
            f"FROM generate_series({numbers.start}, {numbers.stop - 1}, {numbers.step}) AS g(n)"
        )

    @property
    def identity(self) -> str:
        return str(self.call("identity")["identity"])


@contextmanager
def fails(cause: str, pattern: str) -> Iterator[None]:
    """Expect the extension's own error, with this cause and a message that matches `pattern`."""
    try:
        yield
    except SqlError as error:
        # PostgreSQL gives a table's values after the message, as its detail.
        found = re.search(r"psi: (.*) \[cause: (\w+)[^]]*](.*)", str(error), re.DOTALL)
        if not found or found[2] != cause or not re.search(pattern, found[1] + found[3]):
            raise AssertionError(f"expected a {cause} error like {pattern!r}: {error}") from None
    else:
        raise AssertionError(f"expected a {cause} error like {pattern!r}, but the call succeeded")


def call_sql(function: str, /, *args: object, **options: object) -> str:
    named = [f"{name} := {literal(value)}" for name, value in options.items()]
    return f"SELECT * FROM psi.{function}({', '.join([*map(literal, args), *named])})"


def literal(value: object) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, bool | int | float):
        return repr(value)
    return "'" + str(value).replace("'", "''") + "'"


def render(value: object) -> str:
    """A value as sqllogictest files and the SQL examples show it."""
    if value is None:
        return "NULL"
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) or "(empty)"
