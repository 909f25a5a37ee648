"""What goes to standard error: notes, and a progress bar."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr

from duckdb_psi.messages import printable

BAR_WIDTH = 24


def say(line: str) -> None:
    clear_progress()
    print(f"psi: {printable(line)}", file=sys.stderr, flush=True)


def shows_progress() -> bool:
    return sys.stderr.isatty() and os.environ.get("TERM") != "dumb"


def show_progress(stage: str, done: int = 0, total: int | None = None) -> None:
    if not shows_progress():
        return
    line = f"{stage} {done:,}" if done else stage
    if total:
        part = min(done / total, 1)
        line = f"{stage} [{'#' * int(part * BAR_WIDTH):{BAR_WIDTH}}] {part:4.0%} of {total:,}"
    columns = os.get_terminal_size(sys.stderr.fileno()).columns or 80
    print(f"\r{printable(line)[: columns - 1]}\x1b[K", end="", file=sys.stderr, flush=True)


def clear_progress() -> None:
    show_progress("")


@contextmanager
def without_server_log() -> Iterator[None]:
    """The extension writes that to descriptor 2. What Python writes still shows."""
    with open(os.dup(2), "w") as own, redirect_stderr(own), open(os.devnull, "w") as nothing:
        os.dup2(nothing.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(own.fileno(), 2)
