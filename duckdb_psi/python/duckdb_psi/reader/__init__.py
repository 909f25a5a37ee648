"""Reads a CSV, TSV, Parquet or JSON Lines file, as people save them, into a DuckDB view.

The content decides the format. A text file is streamed into a clean copy, so that
DuckDB has nothing to guess. What is left out or assumed on the way is told in `Source.notes`.
"""

import re
import tempfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import duckdb

from duckdb_psi.messages import Failure, one_line
from duckdb_psi.reader import content, delimited, json_lines
from duckdb_psi.reader.source import Source
from duckdb_psi.sql import file_literal

__all__ = ["Source", "load"]


def load(
    connection: duckdb.DuckDBPyConnection,
    path: Path,
    view: str,
    wanted: Sequence[str],
    scratch: Path,
    encoding: str | None = None,
) -> Source:
    """Make `view` show the rows of `path`, for as long as the folder `scratch` lasts.

    `wanted` names columns that the file must have; they also tell its header from a title.
    `encoding` is that of a text file that is not Unicode.
    """
    folder = Path(tempfile.mkdtemp(dir=scratch))
    try:
        file = content.plain_file(path, folder)
        if content.is_parquet(file):
            source = parquet(connection, file)
        else:
            source = text(content.Text(file, encoding), path.name, wanted, folder / "clean.csv")
        for name in wanted:
            source.column(name)
        connection.execute(f"CREATE VIEW {view} AS {source.query}")
    except Failure as error:
        raise Failure(f"{path} {error}") from None
    except (OSError, EOFError, UnicodeError, zlib.error, duckdb.Error) as error:
        cause = getattr(error, "strerror", None) or one_line(error)
        cause = cause.replace(str(folder / content.PLAIN), path.name)
        raise Failure(f"cannot read {path}: {cause}") from None
    source.notes = [f"{path}: {note}" for note in source.notes]
    return source


def parquet(connection: duckdb.DuckDBPyConnection, file: Path) -> Source:
    relation = f"read_parquet({file_literal(file)}, hive_partitioning = false)"
    described = connection.execute(f"DESCRIBE FROM {relation}").fetchall()
    return Source(relation, [name for name, *_ in described])


def text(file: content.Text, name: str, wanted: Sequence[str], copy: Path) -> Source:
    start = file.start().lstrip()
    if not start:
        raise Failure("is empty")
    if re.match(r"\[\s*[{\[\]]", start):
        raise Failure("is a JSON array; save it as JSON Lines, with one object on each line")
    if re.match(r"<(\?xml|!doctype|html|table)", start, re.IGNORECASE):
        raise Failure("is HTML or XML; save it as CSV")
    # The name only gets a broken JSON file the fitting error.
    named_json = re.search(r"\.(nd)?jsonl?(\.gz)?$", name, re.IGNORECASE) and "{" in start
    if named_json or re.match(r'\{\s*["}]', start):
        source = json_lines.read(file, copy)
    else:
        source = delimited.read(file, wanted, copy)
    source.notes += file.notes
    return source
