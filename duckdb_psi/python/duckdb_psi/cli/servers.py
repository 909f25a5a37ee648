"""How `psi stop` and `psi status` find the `psi serve` of another process.

A server keeps a locked file with its url in the home, and serves until that file is removed.
"""

import fcntl
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

FOLDER = "serving"
POLL_SECONDS = 0.2


@contextmanager
def announced(home: Path, url: str) -> Iterator[Path]:
    folder = home / FOLDER
    folder.mkdir(mode=0o700, exist_ok=True)
    draft = folder / secrets.token_hex(8)
    notice = draft.with_suffix(".url")
    with draft.open("x") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.write(url)
        file.flush()
        draft.rename(notice)
        try:
            yield notice
        finally:
            notice.unlink(missing_ok=True)


def wait_until_stopped(notice: Path) -> None:
    # Short sleeps serve signals too: another thread may take one, and Python handles it only
    # once this one wakes.
    while notice.exists():
        time.sleep(POLL_SECONDS)


def urls(home: Path) -> list[str]:
    return [file.read() for file in running(home)]


def stop(home: Path) -> list[str]:
    """Gives the urls that were served, once they no longer are."""
    stopped = []
    for file in running(home):
        Path(file.name).unlink(missing_ok=True)
        fcntl.flock(file, fcntl.LOCK_SH)
        stopped.append(file.read())
    return stopped


def running(home: Path) -> Iterator[TextIO]:
    """A file that nobody has locked was left by a server that was killed."""
    for notice in sorted((home / FOLDER).glob("*.url")):
        with suppress(FileNotFoundError), notice.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                yield file
            else:
                notice.unlink()
