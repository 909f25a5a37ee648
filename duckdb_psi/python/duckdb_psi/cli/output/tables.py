"""The formats that DuckDB writes. In those that a spreadsheet opens, a partner's text is inert."""

from pathlib import Path

from duckdb_psi.cli import terminal
from duckdb_psi.cli.results import Column, Result, without_lists
from duckdb_psi.cli.session import Session
from duckdb_psi.messages import counted
from duckdb_psi.sql import identifier, literal

NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"
# A spreadsheet that expects another separator starts a cell after a semicolon, a tab or a line end
# too, quotes or not. It may skip blanks and quotes, and take a wide sign for the usual one.
FORMULA = r'(^|[;\t\r\n])([\pZ\p{Cf}\x00"]*[-=+@\x{ff0d}\x{ff1d}\x{ff0b}\x{ff20}])'


def csv(session: Session, result: Result) -> list[Path]:
    return delimited(session, result, ",")


def tsv(session: Session, result: Result) -> list[Path]:
    return delimited(session, result, "\t")


def json_lines(session: Session, result: Result) -> list[Path]:
    return [copied(session, with_names(result), "FORMAT json")]


def parquet(session: Session, result: Result) -> list[Path]:
    return [copied(session, with_names(result), "FORMAT parquet")]


def with_names(result: Result) -> str:
    return result.select([f"{c.sql} AS {identifier(c.name)}" for c in result.columns])


def delimited(session: Session, result: Result, separator: str) -> list[Path]:
    result = without_lists(session, result)
    names = [header(session, column) for column in result.columns]
    first_line = session.scratch / "header"
    first_line.write_bytes(f"{separator.join(quoted(n, separator) for n in names)}\n".encode())
    query = result.select([cell(column) for column in result.columns])
    rows = copied(session, query, f"FORMAT csv, HEADER false, DELIMITER {literal(separator)}")
    tell_of_apostrophes(session, result)
    return [first_line, rows]


def copied(session: Session, query: str, options: str) -> Path:
    path = session.scratch / "rows"
    session.run(f"COPY ({query}) TO {literal(str(path))} ({options})")
    return path


def header(session: Session, column: Column) -> str:
    if not column.is_partners or column.header.isidentifier():
        return column.header
    return str(session.value(f"SELECT {inert(literal(column.header))}"))


def cell(column: Column) -> str:
    if column.type == "BLOB":
        # As PostgreSQL writes it, which both engines read.
        return rf"'\x' || lower(hex({column.sql}))"
    return inert(f"CAST({column.sql} AS VARCHAR)") if is_partners_text(column) else column.sql


def is_partners_text(column: Column) -> bool:
    return column.is_partners and column.type in ("VARCHAR", "JSON")


def inert(text: str) -> str:
    """SQL for the text with an apostrophe before whatever could start a formula."""
    marked = rf"regexp_replace({text}, {literal(FORMULA)}, '\1''\2', 'g')"
    marked = rf"regexp_replace({marked}, '^([\t\r\n])', '''\1')"
    return f"CASE WHEN regexp_full_match({text}, {literal(NUMBER)}) THEN {text} ELSE {marked} END"


def tell_of_apostrophes(session: Session, result: Result) -> None:
    texts = filter(is_partners_text, result.columns)
    counts = [f"count(*) FILTER ({cell(c)} <> CAST({c.sql} AS VARCHAR))" for c in texts]
    if not counts:
        return
    [changed] = session.query(f"SELECT {', '.join(counts)} FROM {result.table}")
    if total := sum(changed):
        terminal.say(
            f"put a ' into {counted(total, 'value')} of the partner's that a spreadsheet could "
            "take for a formula; .xlsx, .jsonl and .parquet files have them unchanged"
        )


def quoted(name: str, separator: str) -> str:
    return identifier(name) if any(c in name for c in f'{separator}"\r\n') else name
