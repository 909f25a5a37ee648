"""What the protocols without a filter have of their own: trust, memory, and long silent work."""

import time

import pytest

from tests.harness import ENGINES, Pair, fails
from tests.harness.long_work import MANY, SLOW, assert_idle, cancel_when, has_worked
from tests.harness.party import call_sql
from tests.harness.protocols import ONE_OFF, PROTOCOLS, SPOT


@pytest.mark.parametrize("protocol", SPOT)
def test_spot_needs_a_trusted_partner(published, protocol):
    publisher = published.publisher
    published.publish(protocol=protocol, replace=True)
    publisher.call("grant", "customers", "acme", trust="none")
    with fails("policy", r"cheats can test any number of keys.*trust := 'honest'"):
        published.count(protocol=protocol)
    assert published.keys_left() == 10_000_000
    assert publisher.sql("SELECT outcome FROM psi.audit WHERE operation = 'count'") == [
        ("refused",)
    ]

    with fails("call", "unknown trust 'blind'; use one of 'none', 'honest'"):
        publisher.call("grant", "customers", "acme", trust="blind")
    assert publisher.call("grant", "customers", "acme", trust="honest")["max_queries"] == 100
    assert publisher.call("grant", "customers", "acme", max_keys=250)["trust"] == "honest"
    assert published.count(protocol=protocol) == 100
    with fails("policy", "max_keys"):
        published.count(protocol=protocol)

    publisher.call("grant", "customers", "acme", trust="none", max_keys=1000)
    assert publisher.sql("SELECT trust, keys_spent FROM psi.grants") == [("none", 200)]
    with fails("policy", "trust := 'honest'"):
        published.count(protocol=protocol)


@pytest.mark.parametrize("protocol", ONE_OFF)
def test_nothing_is_masked_shared_or_kept_in_the_clear(duckdb_pair, protocol):
    pair = duckdb_pair
    for option, problem in ("share", "n"), ("filter", "bloom"):
        with fails("call", f"protocol '{protocol}' (cannot share|publishes no filter)"):
            pair.publish(dataset="other", protocol=protocol, **{option: problem})
    assert pair.publish(protocol=protocol, replace=True)["filter_bytes"] < 3000
    item = bytes.fromhex(pair.publisher.value("SELECT sha256('user7@example.com')"))
    assert not any(
        item in path.read_bytes() for path in pair.publisher.home.rglob("*") if path.is_file()
    )

    pair.publisher.sql("UPDATE customers SET email = 'user1099@example.com' WHERE n < 3")
    changes = pair.publisher.call("refresh", "customers")
    assert (changes["added"], changes["removed"]) == (1, 3)
    assert [pair.count(protocol=protocol, run_id="once") for _ in range(2)] == [101, 101]
    assert pair.keys_left() == 10_000_000 - 200


def test_poly_dh_sends_32_bytes_a_key_and_asks_about_two_at_least(duckdb_pair):
    duckdb_pair.publish(protocol="poly_dh", replace=True)
    assert duckdb_pair.count("FROM leads LIMIT 1", protocol="poly_dh") == 1
    audit = "SELECT keys, bytes_received, bytes_sent FROM psi.audit WHERE operation = 'count'"
    assert duckdb_pair.publisher.sql(audit) == [(2, 2 * 32, 32 + 1000 * 32)]


@pytest.mark.parametrize("protocol", ONE_OFF)
def test_a_query_too_large_for_either_sides_memory(published, protocol):
    published.publish(protocol=protocol, replace=True)
    for party, cause in (published.publisher, "policy"), (published.querier, "call"):
        published.publisher.call("stop")
        party.configure("memory_limit", "16MB")
        published.serve()
        setting = "psi_memory_limit" if party.engine == "duckdb" else "pg_psi.memory_limit"
        with fails(cause, rf"{setting} must be at least \d+ MiB.*protocol 'oprf'"):
            published.count(protocol=protocol, pad_to=400_000)
    with fails("call", "memory_limit"):
        published.count(protocol=protocol, pad_to=2**62)
    assert published.keys_left() == 10_000_000
    assert published.count(protocol=protocol) == 100


@pytest.mark.parametrize("protocol", ONE_OFF)
@pytest.mark.parametrize("busy", ["querier", "publisher"])
def test_cancelling_stops_both_sides(start, protocol, busy):
    pair = Pair(start("bigco", env=SLOW), start("acme", env=SLOW))
    pair.querier.configure("memory_limit", "4GB")
    pair.publisher.configure("memory_limit", "4GB")
    pair.publisher.call("stop")
    pair.serve()
    few = MANY.replace("1000000", "2000")
    pair.publish(MANY if busy == "publisher" else few, protocol=protocol)
    source = few if busy == "publisher" else MANY
    sql = call_sql("count", "bigco.customers", source, key="email", protocol=protocol)
    cancel_when(pair.querier, sql, has_worked(getattr(pair, busy), 2 if busy == "querier" else 0.5))

    time.sleep(1)
    assert_idle(pair.publisher)
    assert pair.publisher.sql("SELECT * FROM psi.progress") == []
    pair.publish(few, protocol=protocol, replace=True)
    assert pair.count(few, protocol=protocol) == 2000


def test_long_work_outlasts_the_timeout_and_a_refresh(start):
    pair = Pair(start("bigco"), start("acme"))
    pair.publisher.create_emails("customers", range(120_000))
    pair.querier.create_emails("leads", range(119_900, 120_100))
    pair.publish(protocol="poly_dh")
    pair.querier.configure("timeout", 2)
    query = pair.querier.submit(pair.join_sql(protocol="poly_dh"))
    while not pair.publisher.sql("SELECT * FROM psi.progress WHERE done > 0"):
        assert not query.done(), query.result()
    pair.publisher.call("refresh", "customers", "FROM customers WHERE n < 119000")
    assert len(query.result().rows) == 100


@pytest.mark.parametrize("engine", ENGINES)
def test_advice(start, engine):
    party = start("acme", ENGINES[engine])

    def advice(*sizes, **options):
        rows = party.records(call_sql("advise", *sizes, **options))
        assert [row["time_rank"] for row in rows] == sorted(row["time_rank"] for row in rows)
        return {row["protocol"]: row for row in rows}

    once = advice(2**20, 2**20)
    assert sorted(once) == sorted([*PROTOCOLS, "openmined", "circuit"])
    assert once["vole"]["bytes"] < 33e6
    assert once["vole"]["time_rank"] == 1
    assert [name for name in PROTOCOLS if once[name]["trust"] == "honest"] == SPOT
    assert once["spot_low"]["bytes"] < 64 << 20 < once["spot_fast"]["bytes"] < 77 << 20
    # Without its samples, the advice would hold only the fixed 0.04 seconds.
    assert all(row["cpu_seconds"] > 0.05 for row in once.values())
    assert once["oprf"]["memory_limit"] is None
    assert once["spot_low"]["memory_limit"] < 512 << 20

    daily = advice(10**9, 1000, queries=365, mbps=10, usd_per_hour=0, usd_per_gb=1)
    assert not set(ONE_OFF) & set(daily)
    assert daily["oprf"]["cost"] == pytest.approx(daily["oprf"]["bytes"] / 1e9, rel=0.01)
    assert daily["oprf"]["cost_rank"] < daily["dh"]["cost_rank"]
    with fails("call", "publisher_keys must be a whole number"):
        party.sql(call_sql("advise", -1, 1))
    with fails("call", "mbps must be a number"):
        party.sql(call_sql("advise", 0, 0, mbps=0))
