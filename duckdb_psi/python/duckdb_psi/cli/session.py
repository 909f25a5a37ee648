"""One side's database for the length of a command.

It is in memory and all state is in the home, so any number of commands can run side by side.
"""

import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import duckdb

from duckdb_psi import files
from duckdb_psi.cli import errors, terminal
from duckdb_psi.connection import connect
from duckdb_psi.messages import Failure, one_line
from duckdb_psi.sql import literal

POLL_SECONDS = 0.1


class Session:
    def __init__(self, scratch: Path, home: str, **settings: str) -> None:
        """`settings` are the extension's, without their prefix."""
        self.scratch = Path(tempfile.mkdtemp(dir=scratch))
        config = {"temp_directory": str(self.scratch / "spill")}
        config |= {f"psi_{name}": value for name, value in settings.items()}
        self.connection = connect(config=config, home=home)
        self.connection.execute("SET enable_progress_bar = false")

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.close()

    def describe(self, path: str, lists: list[str], **options: str | None) -> files.File:
        terminal.show_progress(f"reading {path}")
        try:
            return files.describe(self.query, path, lists, self.scratch, **options)
        except Failure as error:
            raise Failure(errors.in_phrases(str(error))) from None
        finally:
            terminal.clear_progress()

    def respell(self, file: files.File, columns: str) -> str:
        try:
            return files.respell(self.query, file, columns)
        except duckdb.Error as error:
            raise Failure(errors.in_phrases(one_line(error))) from None

    def query(self, sql: str) -> list[tuple[Any, ...]]:
        """A small result."""
        self.run(sql)
        return self.connection.fetchall()

    def rows(self, sql: str) -> list[dict[str, Any]]:
        """The same, by the columns' names."""
        rows = self.query(sql)
        columns = [column[0] for column in self.connection.description]
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def value(self, sql: str) -> Any:
        return next(iter(self.rows(sql)[0].values()))

    def run(self, sql: str, operation: str | None = None, dataset: str = "") -> None:
        """Run a statement so that a signal cancels it, showing the progress of `operation`."""
        with ThreadPoolExecutor(1) as pool:
            work = pool.submit(self.connection.execute, sql)
            try:
                while wait([work], POLL_SECONDS).not_done:
                    if operation and terminal.shows_progress():
                        self.show_progress(operation, dataset)
            finally:
                while not work.done():
                    self.connection.interrupt()
                    wait([work], POLL_SECONDS)
                if operation:
                    terminal.clear_progress()
        work.result()

    def show_progress(self, operation: str, dataset: str) -> None:
        # The view also lists the work of other processes on this home.
        ours = f"operation = {literal(operation)} AND dataset = {literal(dataset)}"
        query = f"SELECT stage, done, total FROM psi.progress WHERE {ours} ORDER BY started_at DESC"
        with self.connection.cursor() as cursor:
            if reports := cursor.execute(query).fetchall():
                stage, done, total = reports[0]
                terminal.show_progress(f"{operation}: {stage}", done, total)
