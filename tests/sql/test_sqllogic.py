"""Runs each .slt file on a fresh pair of databases. tests/sqllogictest reads and judges it."""

import json
import os
import subprocess
from pathlib import Path
from subprocess import PIPE

import pytest

from tests.harness import ROOT, SqlError
from tests.harness.pairings import every_pairing
from tests.harness.party import render

RUNNER = ROOT / "build" / "psi-sqllogictest"
FILES = sorted(Path(__file__).parent.glob("*.slt"))


@every_pairing
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_file(path, pair):
    run_file(path, pair)


def test_the_runner_notices_a_wrong_outcome(pair, tmp_path):
    path = tmp_path / "wrong.slt"
    wrong = "query I\nSELECT 1\n----\n2"
    for record, complaint in [
        (wrong, "query result mismatch"),
        (f"onlyif {pair.querier.engine}\n{wrong}", "query result mismatch"),
        (f"connection publisher\nonlyif {pair.publisher.engine}\n{wrong}", "query result mismatch"),
        ("query I\nSELECT 1\n----", "query result mismatch"),
        ("query II\nSELECT 1\n----\n1", "query columns mismatch"),
        ("query II\nSELECT 1 WHERE false\n----", "query columns mismatch"),
        ("statement ok\nSELECT nothing", "statement failed"),
        ("statement error nothing\nSELECT 1", "expected to fail, but"),
        ("statement error another message\nSELECT nothing", "expected to fail with error"),
        ("connection nobody\nstatement error\nSELECT 1", "no connection named nobody"),
        ("statement fine\nSELECT 1", "parse error"),
        ("# Only a comment.", "ran no statement"),
    ]:
        path.write_text(record)
        with pytest.raises(AssertionError, match=complaint):
            run_file(path, pair)


def run_file(path, pair):
    if not RUNNER.exists():
        raise FileNotFoundError(f"{RUNNER} is missing: run `make build-sqllogictest`")
    parties = {"default": pair.querier, "publisher": pair.publisher}
    command = [RUNNER, path, *(f"{name}={party.engine}" for name, party in parties.items())]
    env = {**os.environ, "PUBLISHER_IDENTITY": pair.publisher.identity, "PUBLISHER_URL": pair.url}
    statements = 0
    with subprocess.Popen(
        command, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=env, encoding="utf-8"
    ) as runner:
        for line in runner.stdout:
            request = json.loads(line)
            reply = outcome(parties[request["connection"]], request["sql"])
            print(json.dumps(reply), file=runner.stdin, flush=True)
            statements += 1
        complaint = runner.stderr.read()
    assert runner.returncode == 0, complaint
    assert statements, f"{path.name} ran no statement"


def outcome(party, sql):
    try:
        result = party.submit(sql).result()
    except SqlError as error:
        return {"error": str(error)}
    rows = [[render(value) for value in row] for row in result.rows]
    return {"columns": len(result.columns), "rows": rows}
