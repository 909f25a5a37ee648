"""Writing SQL text."""

import glob
from pathlib import Path


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def file_literal(path: Path) -> str:
    """A path for DuckDB's readers, which take it for a pattern."""
    return literal(glob.escape(str(path)))


def call(function: str, *arguments: str, **options: object) -> str:
    """A query of `psi.function`. An option that is None is left to its default."""
    named = [f"{identifier(k)} := {literal(str(v))}" for k, v in options.items() if v is not None]
    return f"SELECT * FROM psi.{function}({', '.join([*map(literal, arguments), *named])})"
