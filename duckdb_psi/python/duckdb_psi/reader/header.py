"""Finding the separator and the header of a CSV file, from its first lines."""

import csv
import io
import itertools
import re
import statistics
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from duckdb_psi.reader import names
from duckdb_psi.reader.source import no_column

SEPARATORS = ",;\t|"
# Stands in for the separator of a file with one column, whose values may hold any of the others.
NO_SEPARATOR = "\x1f"
ROWS_SEARCHED = 100


@dataclass
class Header:
    cells: list[str]
    separator: str
    # Whether a space follows every separator.
    padded: bool
    # The lines of the file that stand above it, and how many of them are a title.
    lines_above: int
    title_lines: int
    # Whether it has several columns, and no fewer than most rows.
    spans_rows: bool


def find(start: str, wanted: Sequence[str]) -> Header:
    """The first row that has the `wanted` names, with whichever separator shows them."""
    lines = io.StringIO(start, newline="").readlines()
    declared = re.fullmatch(r'"?sep=(.)"?[,;\t]*\s*', lines[0], re.IGNORECASE)
    samples = [Sample(lines, s, bool(declared)) for s in (declared[1] if declared else SEPARATORS)]
    if headers := [header for sample in samples for header in sample.headers(wanted)]:
        return min(headers, key=lambda h: (not h.spans_rows, h.lines_above, -len(h.cells)))
    sample = max(samples, key=lambda sample: sample.usual_width)
    likely = next((row for row in sample.rows.values() if width(row) >= sample.usual_width), [])
    raise no_column(next((n for n in wanted if not names.find(n, likely)), wanted[0]), likely)


class Sample:
    """The first rows of a file, as one separator parts them."""

    def __init__(self, lines: Sequence[str], separator: str, skip_first: bool) -> None:
        self.lines, self.separator = lines, separator
        # By the number of lines above each.
        self.rows: dict[int, list[str]] = {}
        above = first = int(skip_first)
        reader = csv.reader(lines[first:], delimiter=separator)
        with suppress(csv.Error):
            for row in reader:
                if not is_empty(row):
                    self.rows[above] = row
                above = first + reader.line_num
                if len(self.rows) == ROWS_SEARCHED:
                    break
        self.usual_width = max(statistics.multimode(map(width, self.rows.values())), default=0)

    def headers(self, wanted: Sequence[str]) -> list[Header]:
        found = []
        for title_lines, (above, row) in enumerate(self.rows.items()):
            cells = [cell.lstrip() for cell in row]
            cells = [names.unquote(c) if c != r else c for c, r in zip(cells, row, strict=True)]
            if all(names.find(name, cells) for name in wanted) and not self.is_data(above):
                separator = self.separator if len(row) > 1 else NO_SEPARATOR
                spans_rows = len(row) >= max(self.usual_width, 2)
                padded = self.is_padded(above)
                found.append(Header(cells, separator, padded, above, title_lines, spans_rows))
        return found

    def is_data(self, line: int) -> bool:
        """Whether a row only has a value that reads like a column's name."""
        row = self.rows[line]
        above = [other for number, other in self.rows.items() if number < line]
        as_wide = sum(width(other) >= width(row) for other in above)
        if len(row) == 1 or not as_wide:
            return False
        others = itertools.chain(above, (r for number, r in self.rows.items() if number > line))
        recurs = any(a and a == b for r in others if r != row for a, b in zip(row, r, strict=False))
        return recurs or any(re.search(r"@|^\W*\d", cell) for cell in row)

    def is_padded(self, line: int) -> bool:
        unquoted = re.sub(r'"[^"]*"', '"', "".join(self.lines[line : line + ROWS_SEARCHED]))
        following = set(re.findall(f"{re.escape(self.separator)}(?=(.))", unquoted))
        return following - {"\r", '"', self.separator} == {" "}


def width(row: Sequence[str]) -> int:
    """The number of cells up to the last one that holds something."""
    return next((n for n in range(len(row), 0, -1) if row[n - 1].strip()), 0)


def is_empty(row: Sequence[str]) -> bool:
    # DOS programs end a file with Ctrl-Z.
    return not "".join(row).strip(" \t\r\n\xa0\x1a")
