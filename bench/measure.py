"""What a measurement is, and how one is held against its target."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from tests.harness import Party


class BenchError(Exception):
    """A measurement failed or gave a wrong answer, so no figure can be reported."""


@dataclass
class Sample:
    cpu_seconds: float = 0.0
    wall_seconds: float = 0.0
    bytes: int = 0
    # The sum of the peaks of both parties' resident memory.
    peak_bytes: int = 0


@dataclass
class Row:
    """One line of the report. Less is better, so a target is met when `ratio` is at most 1."""

    work: str
    unit: str
    figure: float | None
    target: str
    limit: float | None
    # Why there is no figure or no limit.
    missing: str = "peer left out"

    @property
    def ratio(self) -> float | None:
        return None if self.figure is None or self.limit is None else self.figure / self.limit

    @property
    def verdict(self) -> str:
        if self.ratio is None:
            return self.missing
        return "met" if self.ratio <= 1 else "missed"


def reported(work: str, unit: str, figure: float) -> Row:
    return Row(work, unit, figure, "none", None, "reported")


def against_peer(work: str, ours: Sample, share: float, peer: str, theirs: Sample | None) -> Row:
    """Our CPU time may be one `share`th of the peer's."""
    target = f"1/{share} of {peer}" if share > 1 else peer
    if theirs is None:
        return Row(work, "CPU s", ours.cpu_seconds, target, None)
    target += f" ({number(theirs.cpu_seconds)})"
    return Row(work, "CPU s", ours.cpu_seconds, target, theirs.cpu_seconds / share)


@contextmanager
def timed(*parties: Party) -> Iterator[Sample]:
    sample = Sample()
    cpu = sum(party.cpu_seconds() for party in parties)
    wall = time.perf_counter()
    yield sample
    sample.wall_seconds = time.perf_counter() - wall
    sample.cpu_seconds = sum(party.cpu_seconds() for party in parties) - cpu


def cheapest(samples: list[Sample]) -> Sample:
    return min(samples, key=lambda sample: sample.cpu_seconds)


def number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if value >= 1000 else f"{value:#.3g}".rstrip(".")
