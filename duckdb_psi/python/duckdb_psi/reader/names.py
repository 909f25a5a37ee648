"""Column names: as a file spells them, and as options such as `key` list them."""

import re
import unicodedata
from collections.abc import Callable, Sequence

from duckdb_psi.sql import identifier

INVISIBLE = " \t\r\n\xa0\ufeff\u200b"


def tidy(name: str) -> str:
    return name.strip(INVISIBLE)


def find(name: str, header: Sequence[str]) -> list[int]:
    """Where `name` stands in `header`, by the closest spelling that is there."""
    for spelling in (tidy, caseless, bare):
        sought = spelling(name)
        if found := [i for i, cell in enumerate(header) if sought and spelling(cell) == sought]:
            return found
    return []


def caseless(name: str) -> str:
    return unicodedata.normalize("NFKC", tidy(name)).casefold()


def bare(name: str) -> str:
    return re.sub(r"[\s_-]", "", caseless(name))


def unique(header: Sequence[str]) -> list[str]:
    """Names that SQL can tell apart."""
    columns: list[str] = []
    taken = set()
    for position, cell in enumerate(header, 1):
        name = cell or f"column_{position}"
        while name.lower() in taken:
            name += f"_{position}"
        taken.add(name.lower())
        columns.append(name)
    return columns


def listed(*lists: str | None) -> list[str]:
    """The names in lists such as `email | last_name, zip`."""
    parts = [part for text in lists if text is not None for part in split(text)[::2]]
    return [unquote(part) for part in parts]


def respell(text: str, column: Callable[[str], str]) -> str:
    """The same list, with `column(name)` for each name."""
    parts = split(text)
    parts[::2] = [quote(column(unquote(part))) for part in parts[::2]]
    return "".join({",": ", ", "|": " | "}.get(part, part) for part in parts)


def split(text: str) -> list[str]:
    """Names, with the separators between them. As in the extension, a lone quote quotes nothing."""
    outside_quotes = "" if text.count('"') % 2 else r'(?=[^"]*(?:"[^"]*"[^"]*)*$)'
    return re.split(f"([,|]){outside_quotes}", text)


def unquote(part: str) -> str:
    quoted = re.fullmatch(r'"((?:[^"]|"")*)"', part.strip())
    return quoted[1].replace('""', '"') if quoted else part.strip()


def quote(name: str) -> str:
    return identifier(name) if re.search(r'[,|"]|^\s|\s$', name) else name
