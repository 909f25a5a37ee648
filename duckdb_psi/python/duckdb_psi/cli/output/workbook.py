"""A result as a workbook of one sheet. No cell is ever a formula or a link."""

import datetime
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xlsxwriter

from duckdb_psi.cli import terminal
from duckdb_psi.cli.calls import Call
from duckdb_psi.cli.results import Column, Result, without_lists
from duckdb_psi.cli.session import Session
from duckdb_psi.messages import Failure
from duckdb_psi.sql import identifier, literal

# Excel's limits. The header takes a row, and the length of a text is in UTF-16.
MAX_ROWS = 1_048_575
MAX_COLUMNS = 16_384
MAX_CELL_LENGTH = 32_767
MAX_DIGITS = 15
FIRST_DATE = "1900-03-01"

# What a workbook shows again just as it was written: no leading zero, plus sign or -0.
PLAIN_NUMBER = r"(0|-?[1-9][0-9]*)(\.[0-9]+)?|-0\.[0-9]*[1-9][0-9]*"
WIDTHS = range(10, 51)
BATCH_ROWS = 10_000


@dataclass(frozen=True)
class Survey:
    """What all the values of a column have in common."""

    longest: int
    are_numbers: bool
    are_dates: bool


def check_room(session: Session, call: Call) -> None:
    """Only with `all_rows` is the size of a result known beforehand."""
    if call.file and call.arguments.get("all_rows") == "true":
        ids = call.columns("id") or call.columns("key")
        if ids[0] in call.file.columns:
            count = f"count(DISTINCT {identifier(ids[0])})"
            rows = session.value(f"SELECT {count} FROM {call.file.source}")
            if rows > MAX_ROWS:
                raise Failure(f"{too_many(rows, 'rows', MAX_ROWS)}; write a .csv or .parquet file")


def write(session: Session, result: Result) -> Path:
    result = without_lists(session, result)
    rows = session.value(f"SELECT count(*) FROM {result.table}")
    if rows > MAX_ROWS:
        raise Failure(too_many(rows, "rows", MAX_ROWS))
    if len(result.columns) > MAX_COLUMNS:
        raise Failure(too_many(len(result.columns), "columns", MAX_COLUMNS))
    surveys = [survey(session, result, column) for column in result.columns]

    path = session.scratch / "workbook"
    options = {"constant_memory": True, "tmpdir": str(session.scratch), "use_zip64": True}
    book = xlsxwriter.Workbook(str(path), options)
    sheet = Sheet(book, result.call.function.command, result.columns, surveys)
    session.run(result.select([as_text(column) for column in result.columns]))
    while batch := session.connection.fetchmany(BATCH_ROWS):
        terminal.show_progress("writing", sheet.last_row, rows)
        for values in batch:
            sheet.append(values)
    sheet.finish()
    book.close()
    terminal.clear_progress()
    return path


def too_many(count: int, what: str, most: int) -> str:
    return f"the result has {count:,} {what}, and a workbook's sheet holds {most:,}"


def as_text(column: Column) -> str:
    return f"CAST({column.sql} AS VARCHAR)"


def survey(session: Session, result: Result, column: Column) -> Survey:
    """Refuses a text that Excel would cut short."""
    [(longest, are_numbers, are_dates)] = session.query(rf"""
        SELECT max(length(regexp_replace(value, '[\x{{10000}}-\x{{10ffff}}]', '..', 'g'))),
            bool_and(regexp_full_match(value, {literal(PLAIN_NUMBER)})
                AND length(translate(value, '-.', '')) <= {MAX_DIGITS}),
            bool_and(length(value) = 10 AND value BETWEEN '{FIRST_DATE}' AND '9999-12-31'
                AND CAST(TRY_CAST(value AS DATE) AS VARCHAR) IS NOT DISTINCT FROM value)
        FROM (SELECT {as_text(column)} AS value FROM {result.table}) WHERE value <> ''""")
    longest = max(longest or 0, len(column.header))
    if longest > MAX_CELL_LENGTH:
        raise Failure(
            f"a value of {column.name[:80]} has {longest:,} characters, and a workbook's cell "
            f"holds {MAX_CELL_LENGTH:,}"
        )
    return Survey(longest, bool(are_numbers), bool(are_dates))


class Sheet:
    """Takes each value as text. A column becomes numbers or dates only if that changes none."""

    def __init__(self, book: Any, name: str, columns: list[Column], surveys: list[Survey]) -> None:
        self.book = book
        self.sheet = book.add_worksheet(name)
        self.columns = list(zip(columns, surveys, strict=True))
        self.formats: dict[str, Any] = {}
        self.last_row = 0
        bold = book.add_format({"bold": True, "num_format": "@"})
        for place, (column, found) in enumerate(self.columns):
            width = min(max(found.longest + 3, WIDTHS[0]), WIDTHS[-1])
            self.sheet.set_column(place, place, width)
            self.write_text(place, column.header, bold)

    def append(self, values: tuple[str | None, ...]) -> None:
        self.last_row += 1
        for place, value in enumerate(values):
            if value:
                self.write(place, value)

    def finish(self) -> None:
        self.sheet.freeze_panes(1, 0)
        self.sheet.autofilter(0, 0, self.last_row, len(self.columns) - 1)

    def write(self, place: int, value: str) -> None:
        column, found = self.columns[place]
        row = self.last_row
        if column.type == "BOOLEAN":
            self.sheet.write_boolean(row, place, value == "true")
        elif column.type in ("DOUBLE", "FLOAT") and math.isfinite(float(value)):
            self.sheet.write_number(row, place, float(value))
        elif found.are_numbers:
            decimals = len(value.partition(".")[2])
            shown = self.format(f"0.{'0' * decimals}".rstrip("."))
            self.sheet.write_number(row, place, float(value), shown)
        elif found.are_dates:
            day = datetime.date.fromisoformat(value)
            self.sheet.write_datetime(row, place, day, self.format("yyyy-mm-dd"))
        else:
            # In a cell of the format Text, it stays text even when somebody edits it.
            self.write_text(place, value, self.format("@"))

    def write_text(self, place: int, text: str, format: Any) -> None:
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would copy this into the sheet as its own markup. In runs it is escaped.
            self.sheet.write_rich_string(self.last_row, place, "<", "r", text[2:], format)
        else:
            self.sheet.write_string(self.last_row, place, text, format)

    def format(self, pattern: str) -> Any:
        if pattern not in self.formats:
            self.formats[pattern] = self.book.add_format({"num_format": pattern})
        return self.formats[pattern]
