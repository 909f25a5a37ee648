"""Where a result goes: standard output, or a file that appears whole or not at all."""

import gzip
import importlib
import itertools
import os
import secrets
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import BinaryIO

from duckdb_psi import files
from duckdb_psi.cli.calls import Call
from duckdb_psi.cli.catalog import Function
from duckdb_psi.cli.output import tables
from duckdb_psi.cli.results import Result
from duckdb_psi.cli.session import Session
from duckdb_psi.messages import Failure, listed, one_line

# Writes a result into files of the session's scratch folder, and gives them in order.
Writer = Callable[[Session, Result], list[Path]]

SAME_FORMAT = {"": ".csv", ".txt": ".csv", ".ndjson": ".jsonl", ".htm": ".html"}
WRITERS: dict[str, Writer] = {
    ".csv": tables.csv,
    ".tsv": tables.tsv,
    ".jsonl": tables.json_lines,
    ".parquet": tables.parquet,
}
# The modules whose `write` gives the other formats. Their libraries are slow to import.
DOCUMENTS = {".xlsx": "duckdb_psi.cli.output.workbook", ".html": "duckdb_psi.cli.page"}
WITH_PAGES = ("count", "aggregate", "profile")


def formats_of(function: Function) -> list[str]:
    if function.gives_blobs:
        return [".csv", ".parquet"]
    return [*WRITERS, ".xlsx", *([".html"] if function.name in WITH_PAGES else [])]


class Output:
    """Enter it before the query, so that a path that cannot be written costs no budget."""

    def __init__(self, path: Path | None, function: Function, inputs: Sequence[str]) -> None:
        self.path = None if path in (Path("-"), Path("/dev/stdout")) else path
        name = self.path.name.lower() if self.path else ""
        self.gzip = name.endswith(".gz")
        suffix = Path(name.removesuffix(".gz")).suffix
        self.format = SAME_FORMAT.get(suffix, suffix)
        self.draft: Path | None = None
        if self.format not in formats_of(function):
            raise Failure(f"cannot write {path}: name it {listed(formats_of(function), 'or')}")
        if function.gives_blobs and not self.path and sys.stdout.isatty():
            raise Failure(f"psi {function.command} writes a file to send; name it with --output")
        if self.path and self.path.is_file():
            require_other_file(self.path, inputs)
        self.document = None
        if self.format in DOCUMENTS:
            self.document = importlib.import_module(DOCUMENTS[self.format])

    def __enter__(self) -> "Output":
        try:
            self.stream = self.open()
        except OSError as error:
            raise Failure(f"cannot write {self.path}: {error.strerror}") from None
        return self

    def open(self) -> BinaryIO:
        if self.path is None:
            return open(sys.stdout.fileno(), "wb", closefd=False)
        if self.path.exists() and not self.path.is_file():
            return self.path.open("wb")
        self.target = self.path.resolve()
        self.draft = self.target.with_name(f".psi-{secrets.token_hex(8)}.part")
        stream = self.draft.open("xb")
        if self.target.exists():
            shutil.copymode(self.target, self.draft)
        return stream

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            self.stream.close()
            if self.draft and not failure:
                self.draft.replace(self.target)
        finally:
            if self.draft:
                self.draft.unlink(missing_ok=True)

    def check_room(self, session: Session, call: Call) -> None:
        """Refuse a call whose result is sure not to fit, before it is charged."""
        if self.document and self.format == ".xlsx":
            self.document.check_room(session, call)

    def write(self, session: Session, result: Result) -> None:
        pieces = self.pieces(session, result)
        if self.gzip:
            with gzip.GzipFile("", "wb", 6, self.stream) as packed:
                copy(pieces, packed)
        else:
            copy(pieces, self.stream)
        self.stream.flush()

    def pieces(self, session: Session, result: Result) -> list[Path]:
        if not self.document:
            return WRITERS[self.format](session, result)
        try:
            return [self.document.write(session, result)]
        except Exception as error:
            # The result may have been paid for, and a CSV file holds any.
            kept = self.keep(tables.csv(session, result))
            raise Failure(
                f"cannot write {self.path}: {one_line(error)}; the result is in {kept} instead"
            ) from None

    def keep(self, pieces: list[Path]) -> Path:
        """Write a CSV file beside the output, under a name that is free."""
        assert self.path
        endings = itertools.chain([".csv"], (f"-{number}.csv" for number in itertools.count(2)))
        paths = (self.path.with_name(self.path.stem + ending) for ending in endings)
        path = next(path for path in paths if not os.path.lexists(path))
        with path.open("xb") as stream:
            if self.draft:
                shutil.copymode(self.draft, path)
            copy(pieces, stream)
        return path


def require_other_file(output: Path, inputs: Sequence[str]) -> None:
    for name in inputs:
        for file in files.matching(name) or [name]:
            if os.path.exists(file) and output.samefile(file):
                raise Failure(f"--output {output} would overwrite the input {file}")


def copy(pieces: list[Path], stream: BinaryIO | gzip.GzipFile) -> None:
    for piece in pieces:
        with piece.open("rb") as written:
            shutil.copyfileobj(written, stream)
