"""The folder of this side's state. Only `psi identity` makes one."""

import os
import shlex
from pathlib import Path

from duckdb_psi.messages import Failure


def default() -> str:
    data = os.environ.get("XDG_DATA_HOME") or "~/.local/share"
    return os.environ.get("PSI_HOME") or os.path.join(data, "psi")


def path(home: str) -> Path:
    return Path(os.path.abspath(os.path.expanduser(home)))


def exists(home: str) -> bool:
    """A home that has been used has one of these, wherever its master key is."""
    return (path(home) / "identity").is_dir() or (path(home) / "audit.jsonl").is_file()


def require(home: str) -> None:
    """A mistyped folder would otherwise get an identity that no partner knows."""
    if not exists(home):
        folder = path(home)
        raise Failure(
            f"there is no identity in {folder}; check --home or $PSI_HOME, or make a new one "
            f"with: psi identity --home {shlex.quote(str(folder))}"
        )
