"""What the tests of the packages share: running a user's commands, and the join that must work."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.harness import ROOT, Pair, PostgresParty
from tests.harness.pair import with_tables

# With these, a package could lean on the checkout.
CHECKOUT_VARIABLES = {"PYTHONPATH", "PSI_EXTENSION", "MAKEFLAGS"}


def run(*command: str | Path, folder: Path = ROOT, **variables: str | Path) -> str:
    inherited = {name: os.environ[name] for name in os.environ.keys() - CHECKOUT_VARIABLES}
    done = subprocess.run(
        command, cwd=folder, env=inherited | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def newest_in_dist(pattern: str) -> Path:
    found = list((ROOT / "dist").glob(pattern))
    assert found, f"dist/{pattern} is missing"
    return max(found, key=lambda path: path.stat().st_mtime)


def pip_install(requirement: str | Path, folder: Path, **variables: str | Path) -> Path:
    """Installs into a new virtual environment, and gives its `psi` command."""
    programs = folder / "venv" / "bin"
    run(sys.executable, "-m", "venv", programs.parent)
    run(programs / "pip", "install", "--no-compile", requirement, folder=folder, **variables)
    return programs / "psi"


def assert_command_joins(*psi: str | Path, folder: Path, **variables: str | Path) -> None:
    for name in ("customers.csv", "leads.csv"):
        shutil.copy(ROOT / "demo" / name, folder)
    demo = ["demo", "customers.csv", "leads.csv"]
    keys = ["--key=email", "--querier-key=work_email", "--kind=email"]
    _header, *rows = run(*psi, *demo, *keys, folder=folder, **variables).splitlines()
    assert [row[:3] for row in rows] == ["001", "003", "005", "007"]


def assert_postgres_joins(start) -> None:
    pair = with_tables(Pair(start("bigco", PostgresParty), start("acme", PostgresParty)))
    assert len(pair.join()) == 100


def assert_notices(text: str) -> None:
    """One crate's line, and the licences of a crate, of libsodium and of OpenSSL."""
    assert "\n  curve25519-dalek " in text
    assert "isis agora lovecruft" in text
    assert "Frank Denis" in text
    assert "openssl/LICENSE.txt" in text
