"""Where a result goes: standard output, or a file that appears whole or not at all."""

import gzip
import os
import secrets
import shutil
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

from duckdb_psi.cli.session import Session
from duckdb_psi.messages import Failure
from duckdb_psi.sql import identifier, literal

SEPARATORS = {"": ",", ".csv": ",", ".txt": ",", ".tsv": "\t"}
FORMATS = {".parquet": "parquet", ".jsonl": "json", ".ndjson": "json"}


class Output:
    """Enter it before the query, so that a path that cannot be written costs no budget."""

    def __init__(self, path: Path | None, inputs: Sequence[str] = ()) -> None:
        self.path = None if path in (Path("-"), Path("/dev/stdout")) else path
        name = self.path.name.lower() if self.path else ""
        self.gzip = name.endswith(".gz")
        self.suffix = Path(name.removesuffix(".gz")).suffix
        self.draft: Path | None = None
        if self.suffix not in SEPARATORS | FORMATS:
            raise Failure(f"cannot write {path}: name it .csv, .tsv, .jsonl or .parquet")
        if self.path and self.path.is_file():
            for file in inputs:
                if os.path.exists(file) and self.path.samefile(file):
                    raise Failure(f"--output {path} would overwrite the input {file}")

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

    def write(self, session: Session, query: str, header: Sequence[str] | None = None) -> None:
        """Write the rows of a query that is free to repeat. `header` names them in a CSV file."""
        separator, rows = SEPARATORS.get(self.suffix), session.scratch / "result"
        if separator:
            described = session.rows(f"DESCRIBE {query}")
            names = header or [column["column_name"] for column in described]
            first_line = separator.join(quoted(name, separator) for name in names) + "\n"
            options = f"FORMAT csv, HEADER false, DELIMITER {literal(separator)}"
        else:
            first_line, options = "", f"FORMAT {FORMATS[self.suffix]}"
        session.run(f"COPY ({query}) TO {literal(str(rows))} ({options})")
        with ExitStack() as stack:
            out: BinaryIO | gzip.GzipFile = self.stream
            if self.gzip:
                out = stack.enter_context(gzip.GzipFile("", "wb", 6, self.stream))
            out.write(first_line.encode())
            shutil.copyfileobj(stack.enter_context(rows.open("rb")), out)
        self.stream.flush()


def quoted(name: str, separator: str) -> str:
    return identifier(name) if any(c in name for c in f'{separator}"\r\n') else name
