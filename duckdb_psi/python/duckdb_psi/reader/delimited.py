"""CSV and TSV. Every column is text, so ids keep their leading zeros and plus signs."""

import csv
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TextIO

from duckdb_psi.messages import Failure, counted
from duckdb_psi.reader import header
from duckdb_psi.reader.content import Text
from duckdb_psi.reader.source import LONGEST_VALUE, Source, clean_copy


def read(file: Text, wanted: Sequence[str], copy: Path) -> Source:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_VALUE))
    top = header.find(file.start(), wanted)
    body = Body(top)
    with file.open() as stream, copy.open("w", encoding="utf-8", newline="") as out:
        csv.writer(out, quoting=csv.QUOTE_ALL).writerows(body.rows(stream))
    relation = clean_copy(copy, ["VARCHAR"] * len(top.cells), empty_is_null=True)
    source = Source(relation, top.cells[: body.used_width])
    source.notes += body.notes()
    return source


class Body:
    """The rows below the header, made as wide as it is."""

    def __init__(self, top: header.Header) -> None:
        self.top = top
        # Spreadsheets add columns that have neither a name nor a value.
        self.used_width = header.width(top.cells)
        self.short_rows = self.first_short_line = self.repeated_headers = 0

    def rows(self, stream: TextIO) -> Iterator[list[str]]:
        top, width = self.top, len(self.top.cells)
        lines = itertools.islice(stream, top.lines_above, None)
        reader = csv.reader(
            lines, delimiter=top.separator, skipinitialspace=top.padded, strict=True
        )
        # The lines that the reader had taken before the current row.
        taken = 0
        try:
            names = next(reader)
            taken = reader.line_num
            for row in reader:
                if header.is_empty(row):
                    pass
                elif row == names and width > 1:
                    self.repeated_headers += 1
                elif len(row) == width == self.used_width:
                    yield row
                else:
                    yield self.fitted(row, top.lines_above + taken + 1)
                taken = reader.line_num
        except csv.Error as error:
            raise Failure(explained(error, top.lines_above + taken + 1)) from None

    def fitted(self, row: list[str], line: int) -> list[str]:
        width, filled = len(self.top.cells), header.width(row)
        if filled > width:
            raise Failure(
                f"has {filled} values on line {line} but {counted(width, 'column')} in its header; "
                f"put double quotes around a value that holds {self.top.separator!r}"
            )
        if len(row) < header.width(self.top.cells):
            self.short_rows += 1
            self.first_short_line = self.first_short_line or line
        self.used_width = max(self.used_width, filled)
        return row[:width] + [""] * (width - len(row))

    def notes(self) -> Iterator[str]:
        if self.top.title_lines:
            title, line = counted(self.top.title_lines, "line"), self.top.lines_above + 1
            yield f"ignored {title} above the header, which is on line {line}"
        if self.repeated_headers:
            yield f"ignored {counted(self.repeated_headers, 'repeat')} of the header"
        if self.short_rows:
            rows, line = counted(self.short_rows, "short row"), self.first_short_line
            yield f"filled {rows} with empty values, the first on line {line}"


def explained(error: csv.Error, line: int) -> str:
    if "end of data" in str(error):
        return f"has a double quote on line {line} that is never closed"
    if "field limit" in str(error):
        return f"has a double quote on line {line} that is never closed, or a value over 1 MiB"
    if "expected after" in str(error):
        return f'has a stray double quote in the row on line {line}; within quotes, write it ""'
    return f"cannot be read on line {line}: {error}"
