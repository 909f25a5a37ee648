"""`make demo`, on the sample and on the files that people really have."""

import os
import subprocess

import duckdb
import pytest

from tests.harness import ROOT

CLEAN = 'id,city\n007,"Oslo, Norway"\nJosé,Lima\n42,Pune\n'


def demo(**variables):
    # The extension is built already, and must not be replaced under the other tests.
    command = ["make", "--silent", "--old-file=build", "demo"]
    command += [f"{name}={value}" for name, value in variables.items()]
    env = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)


def assert_common(run, matches, keys):
    assert run.returncode == 0, run.stderr
    assert f"Keys in common: {matches} of B's {keys}." in run.stdout


def test_the_sample():
    run = demo()
    assert_common(run, 4, 7)
    assert "Cedar Foods" in run.stdout
    assert "Aspen Labs" not in run.stdout


def test_a_messy_csv_file_gives_the_clean_result(tmp_path):
    a, b = tmp_path / "a.csv", tmp_path / "b.csv"
    a.write_text("id\n007\nJosé\n042\n", encoding="utf-8")
    b.write_bytes(f"Our leads\n\n{CLEAN}".replace("\n", "\r\n").encode("latin-1"))
    run = demo(A=a, B=b, KEY="id")
    assert_common(run, 2, 3)
    assert "007  | Oslo, Norway" in run.stdout
    assert "Pune" not in run.stdout


def test_parquet_and_odd_names(tmp_path):
    a, b = tmp_path / "it's $HOME [1].parquet", tmp_path / 'our "leads".csv'
    duckdb.sql("""SELECT 'Ann@x.example' AS "Work ""E-Mail"" 1" """).write_parquet(str(a))
    b.write_text("mail\nann@x.example\nbob@x.example\n")
    assert_common(demo(A=a, B=b, KEY='Work "E-Mail" 1', B_KEY="mail", KIND="email"), 1, 2)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"B": ""}, "name both files"),
        ({"B": "missing.csv"}, "cannot read missing.csv: No such file"),
        ({"KEY": "mail"}, "has no column mail; it has id, city"),
        ({"KIND": "colour"}, "colour"),
        ({"KIND": "email"}, "invalid"),
    ],
)
def test_a_failure_is_one_line(tmp_path, changes, message):
    path = tmp_path / "a.csv"
    path.write_text(CLEAN, encoding="utf-8")
    run = demo(**{"A": path, "B": path, "KEY": "id", **changes})
    [line] = [line for line in run.stderr.splitlines() if not line.startswith("make")]
    assert run.returncode != 0
    assert line.startswith("demo: ")
    assert message in line
