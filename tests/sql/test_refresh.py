"""Datasets that change: every version answers as a plain join would."""

import json
import random
import threading

import pytest

from tests.harness import Pair, Proxy, SqlError, fails, literal
from tests.harness.number_ranges import count, numbers, publish
from tests.harness.pairings import in_turn
from tests.harness.waiting import settle

FILTERS = ["golomb", "cuckoo", "bloom"]


@in_turn("filter_", FILTERS)
def test_random_changes_refreshes_and_rotations(pair, filter_):
    rng, publisher = random.Random(filter_), pair.publisher
    publisher.sql("CREATE TABLE t AS SELECT n, 0 AS v FROM generate_series(1, 1500) g(n)")
    pair.publish("t", key="n", kind="exact", share="v", filter=filter_)
    match = f"SELECT id, shared FROM psi.match('bigco.customers', '{numbers(1, 6000)}', key := 'n')"
    before = dict(publisher.sql("SELECT * FROM t"))
    for version in range(2, 16):
        step, first = rng.choice([3, 50, 200]), rng.randrange(1, 3000)
        last = first + rng.choice([0, 20, 20, 3000])
        publisher.sql(
            f"DELETE FROM t WHERE n % {step} = {rng.randrange(step)};"
            f"UPDATE t SET v = {version} WHERE n % 97 = {rng.randrange(97)};"
            f"INSERT INTO t SELECT n, 0 FROM ({numbers(first, last)} EXCEPT SELECT n FROM t) new"
        )
        now = dict(publisher.sql("SELECT * FROM t"))
        row = publisher.call(rng.choice(["refresh"] * 5 + ["rotate"]), "customers", max_removed=1)
        assert [row[name] for name in ("version", "keys", "added", "removed", "changed")] == [
            version,
            len(now),
            len(now.keys() - before.keys()),
            len(before.keys() - now.keys()),
            sum(now[n] != before[n] for n in now.keys() & before.keys()),
        ]
        before = now
        if rng.random() < 0.6 or version == 15:
            assert {int(n): json.loads(shared)["v"] for n, shared in pair.querier.sql(match)} == now


@pytest.mark.parametrize("filter_", FILTERS)
def test_the_false_positive_rate_holds_through_tenfold_growth(duckdb_pair, filter_):
    pair = duckdb_pair
    publish(pair, 4000, filter=filter_, fpr=0.04, replace=True)
    for keys in 4000, 5000, 40_000:
        pair.publisher.call("refresh", "customers", source=numbers(1, keys))
        assert count(pair, 1, keys)["matches"] == keys
        # Four standard deviations over the 800 that the rate allows.
        assert 0 < count(pair, 100_001, 120_000)["matches"] <= 912


@pytest.mark.parametrize("filter_", FILTERS)
def test_a_querier_several_versions_behind_fetches_only_the_changes(duckdb_pair, filter_):
    pair = duckdb_pair
    whole = publish(pair, 100_000, filter=filter_, replace=True)["filter_bytes"]
    count(pair, 1, 1)
    for shift in 100, 200, 300:
        pair.publisher.call("refresh", "customers", source=numbers(1 + shift, 100_000 + shift))
    with Proxy(pair.port) as proxy:
        pair.route(proxy.port)
        counted = count(pair, 299, 302)
        assert (counted["matches"], counted["keys"], counted["version"]) == (2, 4, 5)
    assert proxy.total_bytes < whole / 15


def test_a_damaged_delta_is_made_good_by_the_whole_part(duckdb_pair):
    pair, blobs = duckdb_pair, duckdb_pair.publisher.home / "blobs"
    assert pair.count() == 100
    pair.publisher.sql("DELETE FROM customers WHERE n >= 990")
    pair.publisher.call("refresh", "customers")
    delta = min(blobs.glob("*/*"), key=lambda path: path.stat().st_size)
    delta.write_bytes(delta.read_bytes()[:-8] + b"\x55" * 8)
    assert pair.count() == 90


def test_a_failed_load_changes_nothing(published):
    publisher = published.publisher
    for function in "refresh", "rotate":
        for source in "customers WHERE n < 400", "(SELECT n || email AS email FROM customers) t":
            with fails("call", "max_removed"):
                publisher.call(function, "customers", source=f"SELECT * FROM {source}")
    assert publisher.sql("SELECT version, source FROM psi.datasets") == [(1, "customers")]
    publisher.sql("DELETE FROM customers")
    assert publisher.call("refresh", "customers", max_removed=1)["removed"] == 1000
    assert published.count() == 0


def test_queries_during_changes_see_one_version_or_may_retry(pair):
    def window(version):
        return numbers(100 * version + 1, 100 * version + 5000)

    def change():
        for version in range(2, 14):
            function = "rotate" if version % 4 == 0 else "refresh"
            sql = f"SELECT * FROM psi.{function}('customers', {literal(window(version))})"
            pair.publisher.sql(sql, "scheduler")

    pair.publish(window(1), key="n", kind="exact")
    scheduler, version = threading.Thread(target=change), 0
    scheduler.start()
    while version < 13:
        try:
            row = count(pair, 1, 3000)
        except SqlError as error:
            if "worth a retry" not in str(error):
                raise
        else:
            version = row["version"]
            assert row["matches"] == 3000 - 100 * version
    scheduler.join()


def test_a_run_id_repeats_the_first_result_for_free(published):
    publisher, querier = published.publisher, published.querier
    published.publish(share="n", replace=True)

    def run(function, source="leads", run_id="night-1"):
        source = querier.rows_of(source) if function == "join" else literal(source)
        arguments = f"'bigco.customers', {source}, key := 'email', run_id := '{run_id}'"
        return querier.sql(f"SELECT * FROM psi.{function}({arguments})")

    functions = ["count", "match", "join"]
    first = [run(function) for function in functions]
    publisher.sql("DELETE FROM customers WHERE n >= 950")
    publisher.call("refresh", "customers")
    querier.close()
    querier.open()
    assert [run(function) for function in functions] == first
    assert published.keys_left() == 10_000_000 - 600
    with fails("call", "run_id .* other input"):
        run("count", "SELECT * FROM leads WHERE n > 900")
    assert run("count", run_id="night-2")[0][0] == 50

    querier.call("purge", "bigco.customers")
    assert not list(querier.cache.glob("*/*"))
    assert run("count")[0][0] == 50


def test_max_age(pair):
    publish(pair, 10)
    assert count(pair, 1, 3, max_age="1 hour")["matches"] == 3
    threading.Event().wait(1.1)
    with fails("policy", "max_age"):
        count(pair, 1, 3, max_age="1 second")
    assert pair.keys_left() == 10_000_000 - 3


def test_rotating_an_identity(published):
    publisher, querier = published.publisher, published.querier
    for party, other, name, cause in [
        (publisher, querier, "bigco", "peer"),
        (querier, publisher, "acme", "policy"),
    ]:
        old, new = party.identity, party.call("rotate_identity")["identity"]
        assert old != new == party.identity
        with fails(cause, "identity"):
            published.count()
        other.call("add_partner", name, f"{old}, {new}")
        assert published.count() == 100


def test_rotating_the_master_key(published):
    publisher = published.publisher
    files = publisher.master_key_files()
    old, identity = files[0].read_text(), publisher.identity
    assert publisher.call("rotate_master_key")["identity"] == identity
    settle(publisher)
    [rotated] = {file.read_text() for file in files}
    header, new, *kept = rotated.splitlines()
    assert [header, *kept] == old.splitlines()
    assert {file.stat().st_mode & 0o777 for file in files} == {0o600}

    with publisher.master_key_at_rest() as files:
        for file in files:
            file.write_text(old)
    with fails("local", "does not open"):
        publisher.call("refresh", "customers")
    with publisher.master_key_at_rest() as files:
        for file in files:
            file.write_text(f"{header}\n{new}\n")
    publisher.call("refresh", "customers")
    assert published.count() == 100


def test_a_broken_download_resumes(start):
    pair = Pair(start("bigco"), start("acme"))
    whole = publish(pair, 450_000)["filter_bytes"]
    with Proxy(pair.port, "cut", fault_after=whole * 9 // 10) as proxy:
        pair.route(proxy.port)
        with fails("network", "bigco"):
            count(pair, 1, 5)
    with Proxy(pair.port) as proxy:
        pair.route(proxy.port)
        assert count(pair, 1, 5)["matches"] == 5
    assert proxy.total_bytes < whole * 0.6
