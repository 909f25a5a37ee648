"""Waits for what a database does in the background."""

import time
from collections.abc import Callable
from typing import TypeVar

from tests.harness.party import Party

T = TypeVar("T")


def until(condition: Callable[[], T], what: str = "the condition holds", seconds: float = 30) -> T:
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.02)
    return value


def settle(party: Party) -> None:
    """Waits until every row of the audit is in its chain."""
    if party.engine == "postgres":
        queued = "SELECT FROM psi_private.records WHERE kind = 'audit_queue'"
        until(lambda: not party.sql(queued) and not list(party.home.glob("audit_waiting/*")))
