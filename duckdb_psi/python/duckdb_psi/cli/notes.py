"""Telling the user what was left out of a file, once a command has succeeded."""

import duckdb

from duckdb_psi.cli import errors, terminal
from duckdb_psi.cli.calls import Call
from duckdb_psi.cli.offers import find_offer
from duckdb_psi.cli.session import Session
from duckdb_psi.files import File
from duckdb_psi.messages import counted
from duckdb_psi.sql import call as call_sql


def on_file(session: Session, call: Call, kind: str | None = None) -> None:
    """`kind` is for a querier that can no longer ask the publisher for it."""
    if not call.file:
        return
    for note in call.file.notes:
        terminal.say(errors.in_phrases(note))
    if may_have_skipped(session, call):
        kind = kind or call.arguments.get("kind") or offered_kind(session, call)
        if kind:
            skipped(session, call, call.file, kind)


def may_have_skipped(session: Session, call: Call) -> bool:
    key = call.arguments.get("key")
    if not key or call.function.name == "profile":
        return False
    # Where the result counts no skipped row, a second pass over the file has nothing to add.
    has_count = "skipped" in call.function.columns and "|" not in key
    return not has_count or bool(session.value("SELECT skipped FROM result"))


def offered_kind(session: Session, call: Call) -> str | None:
    remote = call.arguments.get("remote")
    offer = find_offer(session, remote) if remote else None
    return offer["kind"] if offer else None


def skipped(session: Session, call: Call, file: File, kind: str) -> None:
    """A line for each key column with empty or invalid values."""
    options = {name: call.arguments.get(name) for name in ("key", "region")}
    try:
        profile = session.rows(call_sql("profile", file.source, kind=kind, **options))
    except duckdb.Error as error:
        # The result is paid for and written, so this is no reason to fail.
        terminal.say(f"{file.path}: cannot tell which keys were skipped: {errors.explained(error)}")
        return
    # A column that several alternatives share is listed with each.
    columns: dict[tuple[str, str], dict[str, int]] = {}
    for row in profile:
        if row["status"] != "valid" and row["rows"]:
            why = f"invalid ({row['reason']}, such as '{row['example']}')"
            reasons = columns.setdefault((row["key"], row["kind"]), {})
            reasons["empty" if row["status"] == "empty" else why] = row["rows"]
    for (column, _), reasons in columns.items():
        total = counted(sum(reasons.values()), "value")
        listed = ", ".join(f"{rows:,} {why}" for why, rows in reasons.items())
        terminal.say(f"{file.path}: skipped {total} of {column}: {listed}")
