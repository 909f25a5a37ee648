"""`duckdb_psi.connect`, and the wheel outside the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig

import duckdb
import pytest

import duckdb_psi
from tests.harness import EXTENSION, ROOT

PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
BUILD = [*PIP, "wheel", "--no-build-isolation", "--no-deps", "--no-index", ROOT]


def run(command, folder, **variables):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | variables
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


def succeed(command, folder, **variables):
    process = run(command, folder, **variables)
    assert process.returncode == 0, process.stderr
    return process.stdout


def identity(connection):
    return connection.execute("SELECT * FROM psi.identity()").fetchall()


def test_a_database_keeps_its_identity_beside_it(tmp_path):
    path = tmp_path / "it's.duckdb"
    with duckdb_psi.connect(path) as first, duckdb_psi.connect(str(path)) as second:
        ours = identity(first)
        assert identity(second) == ours
    with duckdb_psi.connect(home=f"{path}.psi") as in_memory:
        assert identity(in_memory) == ours
    with duckdb_psi.connect(path, read_only=True) as read_only:
        assert identity(read_only) == ours
        with pytest.raises(duckdb.Error, match="read-only"):
            read_only.execute("CREATE TABLE t (n INT)")


def test_config_holds_the_settings_of_both():
    with duckdb_psi.connect(config={"threads": 1, "psi_timeout": 5}) as connection:
        query = "SELECT current_setting('threads'), current_setting('psi_timeout')"
        assert connection.execute(query).fetchall() == [(1, 5)]


def test_the_wheel_works_outside_the_checkout(tmp_path):
    succeed(BUILD, tmp_path, PSI_EXTENSION=str(EXTENSION))
    [wheel] = tmp_path.glob("duckdb_psi-*-py3-none-*.whl")
    assert not wheel.name.endswith("-any.whl")

    venv = tmp_path / "venv"
    succeed([sys.executable, "-m", "venv", "--without-pip", venv], tmp_path)
    install = [*PIP, "--python", venv / "bin" / "python", "install", "--no-deps", "--no-index"]
    succeed([*install, wheel], tmp_path)
    # DuckDB is borrowed, so that the test needs no network.
    [packages] = venv.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("platlib"))

    where = "import duckdb_psi; duckdb_psi.connect(); print(duckdb_psi.extension_path())"
    assert succeed([venv / "bin" / "python", "-c", where], tmp_path).startswith(str(packages))
    for name in ("customers.csv", "leads.csv"):
        shutil.copy(ROOT / "demo" / name, tmp_path)
    demo = ["demo", "customers.csv", "leads.csv", "--key=email", "--querier-key=work_email"]
    rows = succeed([venv / "bin" / "psi", *demo, "--kind=email"], tmp_path).splitlines()
    assert [row[:3] for row in rows[1:]] == ["001", "003", "005", "007"]


def test_building_without_cargo_says_so(tmp_path):
    process = run(BUILD, tmp_path, PATH=str(tmp_path), CARGO="", PSI_EXTENSION="")
    assert process.returncode != 0
    assert "needs Rust, but cargo is not on the PATH" in process.stderr
