"""Telling the user what was left out of a file, once a command has succeeded."""

from typing import Any

from duckdb_psi.cli import terminal
from duckdb_psi.cli.session import File, Session


def notes(file: File) -> None:
    for note in file.source.notes:
        terminal.say(note)


def after_publish(session: Session, file: File, named: dict[str, Any]) -> None:
    notes(file)


def after_query(session: Session, remote: str, file: File, named: dict[str, Any]) -> None:
    notes(file)
