"""A killed process or a full disk leaves the old version or the new one, whole."""

import os
import random
import resource
import time

import pytest

from tests.harness import ENGINES, Pair, SqlError, fails
from tests.harness.number_ranges import count, numbers, publish
from tests.harness.party import call_sql


def change_sql(function, source):
    options = {"key": "n", "kind": "exact", "replace": True} if function == "publish" else {}
    return call_sql(function, "customers", source, **options)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("function", ["publish", "refresh", "rotate"])
def test_a_kill_at_any_moment(start, engine, function):
    pair, rng = Pair(start("bigco", ENGINES[engine]), start("acme")), random.Random(function)
    publisher = pair.publisher
    publish(pair, 20_000)

    def change(version):
        return publisher.submit(change_sql(function, numbers(version, version + 19_999)))

    began = time.monotonic()
    change(2).result()
    duration, version = time.monotonic() - began, 2
    for _ in range(5):
        change(version + 1)
        time.sleep(duration * rng.uniform(0.3, 1.1))
        publisher.kill()
        publisher.open()
        pair.serve()
        row = count(pair, 1, 100)
        assert row["version"] in (version, version + 1)
        version = row["version"]
        assert row["matches"] == 101 - version
    assert publisher.call("refresh", "customers")["added"] == 0


@pytest.mark.parametrize("function", ["publish", "refresh", "rotate"])
def test_a_disk_that_takes_no_more(start, function):
    """A limit on file size fails a write midway as a full disk does, and needs no rights."""
    pair = Pair(start("bigco"), start("acme"))
    publish(pair, 30_000)
    sql, home = change_sql(function, numbers(2, 40_000)), pair.publisher.home
    blobs = sorted(home.glob("blobs/*/*"))
    for limit in 300, 100_000, 1_000_000:
        resource.prlimit(*pair.publisher.pids(), resource.RLIMIT_FSIZE, (limit, -1))
        with fails("local", "cannot write"):
            pair.publisher.sql(sql)
        resource.prlimit(*pair.publisher.pids(), resource.RLIMIT_FSIZE, (-1, -1))
        assert sorted(home.glob("blobs/*/*")) == blobs
        assert count(pair, 1, 100)["matches"] == 100
    pair.publisher.sql(sql)
    assert count(pair, 1, 100)["matches"] == 99


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("ending", ["cancel", "kill"])
def test_an_interrupted_publish_reuses_its_masking(start, engine, ending):
    publisher = start("bigco", ENGINES[engine], env={"PSI_KERNEL": "portable"})
    pair, sql = Pair(publisher, start("acme")), change_sql("publish", numbers(1, 110_000))
    kept, before = publisher.home / "resume", publisher.cpu_seconds()
    statement = publisher.submit(sql)
    while not list(kept.glob("*/ledger-1")):
        assert not statement.done()
        time.sleep(0.005)
    finished = publisher.cpu_seconds() - before
    if ending == "kill":
        publisher.kill()
        publisher.open()
        pair.serve()
    else:
        publisher.cancel()
        with pytest.raises(SqlError):
            statement.result()
    assert publisher.sql("SELECT * FROM psi.datasets") == []

    # Three fifths were done: starting afresh would cost half as much again as they did.
    before = publisher.cpu_seconds()
    publish(pair, 110_000)
    assert publisher.cpu_seconds() - before < finished * 1.1
    assert count(pair, 100_001, 120_000)["matches"] == 10_000
    assert os.listdir(kept) == []
