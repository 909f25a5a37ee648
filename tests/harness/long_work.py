"""Statements that take long, and how to cancel them midway."""

import time
from collections.abc import Callable

import pytest

from tests.harness.party import Party, SqlError

# On the portable kernel these keys take many seconds, so a cancel cannot come too late.
SLOW = {"PSI_KERNEL": "portable"}
MANY = "SELECT 'user' || n || '@example.com' AS email FROM generate_series(1, 1000000) g(n)"


def cancel_when(party: Party, sql: str, ready: Callable[[], object]) -> None:
    """Cancels the statement once `ready` holds. It must then stop within a second."""
    statement = party.submit(sql)
    while not ready():
        assert not statement.done(), statement.result()
        time.sleep(0.02)
    began = time.monotonic()
    party.cancel()
    with pytest.raises(SqlError, match=r"(?i)interrupt|cancel"):
        statement.result(timeout=30)
    seconds = time.monotonic() - began
    assert seconds < 1, f"the cancel took {seconds:.2f} s"
    running = party.sql("SELECT * FROM psi.progress")
    assert running == [], f"still running: {running}"


def has_worked(party: Party, seconds: float) -> Callable[[], bool]:
    goal = party.cpu_seconds() + seconds
    return lambda: party.cpu_seconds() >= goal


def assert_idle(party: Party) -> None:
    before = party.cpu_seconds()
    time.sleep(0.5)
    seconds = party.cpu_seconds() - before
    assert seconds < 0.2, f"the database worked for another {seconds:.2f} s"
