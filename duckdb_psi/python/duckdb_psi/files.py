"""A file as a source of the extension's functions. The extension does all the reading."""

import glob
import gzip
import os
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb

from duckdb_psi.messages import Failure, one_line
from duckdb_psi.sql import file_literal, literal

# Runs a statement, and gives its rows.
Query = Callable[[str], list[tuple[Any, ...]]]

GZIP_START = b"\x1f\x8b"
# What opening or unpacking a file may raise.
UNREADABLE = (OSError, EOFError, zlib.error)


@dataclass
class File:
    # As the user named it.
    path: str
    # A table function that reads it. It needs nothing of this process, so a dataset can store it.
    source: str
    # Its columns' names in SQL, and as it writes them, which may be empty or repeated.
    columns: list[str]
    header: list[str]
    # What was left out or assumed.
    notes: list[str]


def describe(
    query: Query, path: str, lists: Iterable[str], scratch: Path, **options: str | None
) -> File:
    """Read a file through, so that whatever is wrong with it shows before anything is sent.

    `lists` name the columns that it must have, as `key` does. `options` are those of `psi_read`.
    """
    matches = matching(path)
    try:
        place = Path(glob.escape(os.getcwd()), path) if matches else readable(Path(path), scratch)
        with open(matches[0] if matches else place, "rb") as stream:
            parquet = is_parquet(stream.read(5))
    except UNREADABLE as error:
        raise cannot_read(path, error) from None
    given = {"columns": ", ".join(lists), **options}
    named = [f"{name} := {literal(value)}" for name, value in given.items() if value]
    arguments = ", ".join([literal(str(place)), *named, "all_text := true"])
    source = f"psi_read({arguments})"
    try:
        if parquet:
            pattern = literal(str(place)) if matches else file_literal(place)
            source = f"read_parquet({pattern}, hive_partitioning = false, union_by_name = true)"
        columns = [name for name, *_ in query(f"DESCRIBE FROM {source}")]
        found = [] if parquet else query(f"FROM psi_read_notes({arguments})")
    except duckdb.Error as error:
        raise Failure(one_line(error).replace(str(place), path)) from None
    header = [text for topic, text in found if topic == "column"]
    notes = [text.replace(str(place), path) for topic, text in found if topic == "note"]
    return File(path, source, columns, header or columns, notes)


def matching(path: str) -> list[str]:
    """The files of a pattern such as `exports/*.csv`. A file's very name is no pattern."""
    found = [] if os.path.lexists(path) else glob.glob(path, recursive=True)
    return sorted(filter(os.path.isfile, found))


def cannot_read(path: str, error: Exception) -> Failure:
    return Failure(f"cannot read {path}: {getattr(error, 'strerror', None) or error}")


def respell(query: Query, file: File, names: str) -> str:
    """A list of columns, such as `key`, in the file's own spelling."""
    arguments = ", ".join(map(literal, [file.path, names, *file.columns]))
    return str(query(f"SELECT psi_respell({arguments})")[0][0])


def readable(path: Path, scratch: Path) -> Path:
    """The absolute path, or that of a copy: a pipe is read only once, and Parquet only unpacked."""
    place = path.absolute()
    if not place.is_file():
        place = copied(path.open("rb"), scratch)
    with place.open("rb") as stream:
        is_gzip = stream.read(2) == GZIP_START
    if is_gzip:
        with gzip.open(place) as packed:
            if is_parquet(packed.read(5)):
                return copied(gzip.open(place), scratch)
    return place


def copied(stream: Any, scratch: Path) -> Path:
    with stream, tempfile.NamedTemporaryFile(dir=scratch, delete=False) as copy:
        shutil.copyfileobj(stream, copy)
    return Path(copy.name)


def is_parquet(start: bytes) -> bool:
    return start.startswith(b"PAR1") and not start[4:].isalnum()
