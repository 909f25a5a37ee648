"""A file that has been read."""

from collections.abc import Sequence
from pathlib import Path

from duckdb_psi.messages import Failure
from duckdb_psi.reader import names
from duckdb_psi.sql import file_literal, identifier

LONGEST_VALUE = 1 << 20
LONGEST_ROW = 8 << 20
NAMES_SHOWN = 20


class Source:
    def __init__(self, relation: str, header: Sequence[str]) -> None:
        # The file's own names may be empty or repeated; those in SQL may not.
        self.header = [names.tidy(cell) for cell in header]
        self.columns = names.unique(self.header)
        self.notes: list[str] = []
        listed = ", ".join(map(identifier, self.columns))
        self.query = f"SELECT {listed} FROM {relation} AS file({listed})"

    def column(self, name: str) -> str:
        """The column of the view that a user means by `name`."""
        found = names.find(name, self.header)
        if not found:
            raise no_column(name, self.header)
        if len(found) > 1:
            places = " and ".join(str(position + 1) for position in found)
            raise Failure(f"has several columns named {name}, at {places}; rename all but one")
        return self.columns[found[0]]

    def respell(self, columns: str) -> str:
        """A list of columns, such as `key`, in the view's spelling."""
        return names.respell(columns, self.column)


def no_column(name: str, header: Sequence[str]) -> Failure:
    shown = [cell[:60] for cell in map(names.tidy, header) if cell]
    more = ", ..." if len(shown) > NAMES_SHOWN else ""
    return Failure(f"has no column {name}; it has {', '.join(shown[:NAMES_SHOWN]) or 'none'}{more}")


def clean_copy(copy: Path, types: Sequence[str], *, empty_is_null: bool) -> str:
    """The relation of a CSV file of our own making: UTF-8, CRLF, no header, every value quoted."""
    columns = ", ".join(f"c{position}: '{name}'" for position, name in enumerate(types))
    return (
        f"read_csv({file_literal(copy)}, columns = {{{columns}}}, auto_detect = false, "
        "header = false, delim = ',', quote = '\"', escape = '\"', new_line = '\\r\\n', "
        f"allow_quoted_nulls = {empty_is_null}, hive_partitioning = false, "
        f"max_line_size = {LONGEST_ROW}, buffer_size = {2 * LONGEST_ROW})"
    )
