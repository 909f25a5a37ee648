"""JSON Lines. Numbers are kept as they are written, so a long id is never rounded."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from duckdb_psi.messages import Failure
from duckdb_psi.reader.content import Text
from duckdb_psi.reader.source import Source, clean_copy

PLAIN_NUMBER = re.compile(r"(?!-0\.?0*$)-?\d{1,18}(?:\.(\d{1,18}))?")


class Number(str):
    """A JSON number, as its text."""


def read(file: Text, copy: Path) -> Source:
    seen: dict[str, set[str]] = {}
    for record in records(file):
        for name, value in record.items():
            types = seen.setdefault(name, set())
            if value is not None:
                types.add(sql_type(value))
    if not seen:
        raise Failure("has only empty objects")
    with copy.open("w", encoding="utf-8", newline="") as out:
        for record in records(file):
            # The last cell keeps a row of one NULL from being an empty line.
            out.write("".join(cell(record.get(name)) + "," for name in seen) + '""\r\n')
    column_types = [types.pop() if len(types) == 1 else "VARCHAR" for types in seen.values()]
    return Source(clean_copy(copy, [*column_types, "VARCHAR"], empty_is_null=False), list(seen))


def records(file: Text) -> Iterator[dict[str, Any]]:
    decoder = json.JSONDecoder(parse_int=Number, parse_float=Number, parse_constant=constant)
    with file.open() as stream:
        for number, line in enumerate(stream, 1):
            if not (text := line.strip().lstrip("\ufeff")):
                continue
            try:
                record = decoder.decode(text)
            except json.JSONDecodeError as error:
                raise Failure(
                    f"needs one whole JSON object on each line, but line {number} has an error "
                    f"at character {error.colno}: {error.msg}"
                ) from None
            if not isinstance(record, dict):
                raise Failure(f"has something other than a JSON object on line {number}")
            yield record


def constant(name: str) -> Number | None:
    # Python and pandas write NaN for a missing number.
    return None if name == "NaN" else Number(name)


def sql_type(value: object) -> str:
    """The type that shows this value exactly as it is written."""
    if isinstance(value, Number) and (plain := PLAIN_NUMBER.fullmatch(value)):
        return f"DECIMAL(38, {len(plain[1])})" if plain[1] else "BIGINT"
    if isinstance(value, str):
        return "VARCHAR"
    return "BOOLEAN" if isinstance(value, bool) else "JSON"


def cell(value: object) -> str:
    if value is None:
        return ""
    text = value if isinstance(value, str) else as_json(value)
    return '"' + text.replace('"', '""') + '"'


def as_json(value: object) -> str:
    if isinstance(value, Number):
        return value
    if isinstance(value, list):
        return "[" + ",".join(map(as_json, value)) + "]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{as_json(k)}:{as_json(v)}" for k, v in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)
