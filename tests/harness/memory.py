"""Watches a database's memory while it works."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.harness.party import Party

MIB = 1 << 20


@contextmanager
def memory_of(party: Party, pause_seconds: float = 0.1) -> Iterator[list[int]]:
    """Yields a growing list of `Party.memory_bytes`. The first is from before the block."""
    samples = [party.memory_bytes()]
    done = threading.Event()

    def watch() -> None:
        while not done.wait(pause_seconds):
            samples.append(party.memory_bytes())

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield samples
    finally:
        done.set()
        watcher.join()


def peak_bytes(pid: int) -> int:
    """The most resident memory that a process has had."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) << 10
