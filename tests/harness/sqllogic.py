"""Runs a sqllogictest file against two databases. tests/README.md describes the dialect."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tests.harness.pair import Pair
from tests.harness.party import Party, SqlError


@dataclass
class Record:
    place: str
    header: list[str]
    sql: str
    expected: list[str]
    connection: str = "querier"
    conditions: list[tuple[str, str]] = field(default_factory=list)

    def applies_to(self, party: Party) -> bool:
        return all((name == party.engine) == (word == "onlyif") for word, name in self.conditions)


def run_file(path: Path, pair: Pair) -> None:
    parties = {"publisher": pair.publisher, "querier": pair.querier}
    records = list(parse(path))
    assert records, f"{path} holds no record"
    for record in records:
        party = parties[record.connection]
        if record.applies_to(party):
            sql = substitute(record.sql, party, pair)
            if problem := check(record, party, sql):
                raise AssertionError(
                    f"{record.place}, on the {record.connection}\n{sql}\n{problem}"
                )


def parse(path: Path) -> Iterator[Record]:
    text = path.read_text(encoding="utf-8")
    for block in re.finditer(r"(?:^.+\n?)+", text, re.MULTILINE):
        lines = [line for line in block[0].splitlines() if not line.startswith("#")]
        if not lines:
            continue
        line_number = text.count("\n", 0, block.start()) + 1
        record = Record(f"{path.name}:{line_number}", [], "", [])
        while (words := lines.pop(0).split(maxsplit=2))[0] not in ("statement", "query"):
            match words:
                case ["connection", name]:
                    record.connection = name
                case ["skipif" | "onlyif" as word, engine]:
                    record.conditions.append((word, engine))
                case _:
                    raise ValueError(f"{record.place}: cannot read {' '.join(words)!r}")
        rule = lines.index("----") if "----" in lines else len(lines)
        record.header, record.sql = words, "\n".join(lines[:rule])
        record.expected = [" ".join(line.split()) for line in lines[rule + 1 :]]
        yield record


def substitute(sql: str, party: Party, pair: Pair) -> str:
    def expand(found: re.Match[str]) -> str:
        match found[1].split(":"):
            case ["rows", table]:
                return party.rows_of(table)
            case ["publisher_identity"]:
                return pair.publisher.identity
            case ["querier_identity"]:
                return pair.querier.identity
            case ["publisher_url"]:
                return pair.url
        raise ValueError(f"unknown substitution {found[0]}")

    return re.sub(r"\$\{(.+?)\}", expand, sql)


def check(record: Record, party: Party, sql: str) -> str | None:
    """Run one record, and describe what is wrong with the outcome."""
    try:
        result = party.submit(sql).result()
    except SqlError as error:
        match record.header:
            case [_, "error", pattern]:
                return None if re.search(pattern, str(error)) else f"wanted /{pattern}/: {error}"
        return f"failed: {error}"

    actual = [" ".join(" ".join(map(render, row)).split()) for row in result.rows]
    match record.header:
        case [_, "error", *_]:
            return f"wanted an error, got {actual}"
        case ["statement", "ok"]:
            return None
        case ["query", types, *mode] if mode in ([], ["nosort"], ["rowsort"]):
            if len(types) != len(result.columns):
                return f"wanted {len(types)} columns, got {result.columns}"
            if mode == ["rowsort"]:
                actual.sort()
            return None if actual == record.expected else f"wanted {record.expected}, got {actual}"
    return f"cannot read the header {record.header}"


def render(value: object) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) or "(empty)"
