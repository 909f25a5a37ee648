"""Runs each file of tests/sql on a fresh pair of databases."""

from pathlib import Path

import pytest

from tests.harness.pairings import every_pairing
from tests.harness.sqllogic import run_file

FILES = sorted(Path(__file__).with_name("sql").glob("*.slt"))


@every_pairing
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_file(path, pair):
    run_file(path, pair)


def test_the_runner_notices_a_wrong_outcome(pair, tmp_path):
    path = tmp_path / "wrong.slt"
    for record, complaint in [
        ("query I\nSELECT 1\n----\n2", "wanted .'2'."),
        ("query I\nSELECT 1\n----", "wanted .., got"),
        ("query II\nSELECT 1\n----\n1", "wanted 2 columns"),
        ("statement ok\nSELECT nothing", "failed"),
        ("statement error nothing\nSELECT 1", "wanted an error"),
        ("statement error another message\nSELECT nothing", "wanted /another message/"),
    ]:
        path.write_text(record)
        with pytest.raises(AssertionError, match=complaint):
            run_file(path, pair)
