"""A call of a function, with files in place of its sources."""

import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import duckdb

from duckdb_psi import files, sql
from duckdb_psi.cli import catalog
from duckdb_psi.cli.catalog import Function, Role
from duckdb_psi.cli.session import Session
from duckdb_psi.files import File
from duckdb_psi.messages import Failure, one_line

# The lists of columns that `psi.datasets` shows.
STORED_LISTS = ("key", "share", "group_by", "sum", "person", "time_columns")
COLUMN_NAME = re.compile(r'"((?:[^"]|"")+)"|([^,|\s][^,|]*)')


@dataclass(frozen=True)
class Call:
    function: Function
    # What SQL gets, by the parameters' names. One that was left out is not here.
    arguments: dict[str, str]
    # The file of our own rows, if the function reads one.
    file: File | None = None
    # A file of the exchange as the user named it, if the function reads one.
    blob_file: str | None = None

    def sql(self) -> str:
        name = self.function.name
        if self.function.is_view:
            return f"SELECT * FROM psi.{name}"
        named = dict(self.arguments)
        leading = [named.pop(p.name) for p in self.function.parameters if not p.optional]
        return sql.call(name, *leading, **named)

    def changed(self, function: str, **arguments: str) -> "Call":
        arguments = self.arguments | arguments
        return replace(self, function=catalog.functions()[function], arguments=arguments)

    def columns(self, parameter: str) -> list[str]:
        return column_names(self.arguments.get(parameter))

    def run(self, session: Session, table: str = "result") -> None:
        """Leave its rows in a table, so that it runs once however often they are read."""
        subjects = (self.arguments.get(name) for name in ("remote", "dataset", "name"))
        dataset = next(filter(None, subjects), "")
        with naming_blobs(self.blob_file):
            session.run(f"CREATE TABLE {table} AS {self.sql()}", self.function.name, dataset)


def input_paths(function: Function, given: Mapping[str, Any]) -> list[str]:
    names = function.named_with(Role.ROWS) + function.named_with(Role.BLOBS)
    return [given[name] for name in names if given.get(name) is not None]


def prepare(session: Session, function: Function, given: Mapping[str, Any]) -> Call:
    """Read the files through, so that what is wrong with them shows before anything is sent."""
    names = [parameter.name for parameter in function.parameters]
    arguments = {name: given[name] for name in names if given.get(name) is not None}
    file = blob_file = None
    for name in arguments.keys() & function.named_with(Role.BLOBS):
        blob_file = arguments[name]
        arguments[name] = str(blob_source(blob_file, session.scratch))
    for name in arguments.keys() & function.named_with(Role.ROWS):
        lists = {n: arguments[n] for n in function.named_with(Role.COLUMNS) if n in arguments}
        wanted = lists if "key" in lists else stored_lists(session, function, arguments) | lists
        reader_options = {option: given.get(option) for option in ("encoding", "sheet")}
        file = session.describe(arguments[name], list(wanted.values()), **reader_options)
        stored_spellings: dict[str, str] = {}
        for parameter, columns in wanted.items():
            spelled = session.respell(file, columns)
            if parameter in names:
                arguments[parameter] = spelled
            else:
                stored_spellings |= zip(column_names(columns), column_names(spelled), strict=True)
        arguments[name] = with_stored_names(file, stored_spellings)
    if not file and (given.get("encoding") or given.get("sheet")):
        raise Failure("--encoding and --sheet need a FILE; the stored one is read as before")
    return Call(function, arguments, file, blob_file)


def stored_lists(session: Session, function: Function, arguments: dict[str, str]) -> dict[str, str]:
    """The columns that a published dataset needs of a file, by which its header is found."""
    lists = ("key",) if function.name == "matched" else STORED_LISTS
    name = sql.literal(arguments.get("dataset") or arguments.get("name", ""))
    found = session.rows(f"SELECT {', '.join(lists)} FROM psi.datasets WHERE dataset = {name}")
    return {parameter: text for row in found for parameter, text in row.items() if text}


def with_stored_names(file: File, spellings: dict[str, str]) -> str:
    """A dataset asks for `email`, although a later file may write `E-Mail`."""
    known = {name.lower() for name in file.columns}
    aliases = [
        f"{sql.identifier(spelled)} AS {sql.identifier(stored)}"
        for stored, spelled in spellings.items()
        if stored.lower() not in known
    ]
    return f"SELECT *, {', '.join(aliases)} FROM {file.source}" if aliases else file.source


def column_names(listed: str | None) -> list[str]:
    """Of a list as the extension writes it, such as `revenue, "net, in USD"` or `email | phone`."""
    names = COLUMN_NAME.findall(listed or "")
    return [quoted.replace('""', '"') or bare.strip() for quoted, bare in names]


def blob_source(path: str, scratch: Path) -> Path:
    """A link to the file. DuckDB tells a format by the name, and takes some names for patterns."""
    try:
        place = files.readable(Path(path), scratch)
        with place.open("rb") as stream:
            start = stream.read(5)
    except files.UNREADABLE as error:
        raise files.cannot_read(path, error) from None
    name = "blobs.csv.gz" if start.startswith(files.GZIP_START) else "blobs.csv"
    if files.is_parquet(start):
        name = "blobs.parquet"
    link = Path(tempfile.mkdtemp(dir=scratch)) / name
    os.symlink(place.resolve(), link)
    return link


@contextmanager
def naming_blobs(path: str | None) -> Iterator[None]:
    """DuckDB's own words for a file that is no table of blobs would be of no help."""
    try:
        yield
    except duckdb.Error as error:
        is_ours = "[cause: " in one_line(error)
        if path is None or (is_ours and "the column blob must be" not in str(error)):
            raise
        if not is_ours and not any(word in str(error) for word in ("CSV", "blobs.", '"part"')):
            raise
        raise Failure(
            f"{path} is not a file of the exchange, or it has been changed; use it just as the "
            "partner wrote it, and do not save it from a spreadsheet"
        ) from None
