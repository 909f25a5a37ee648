"""The protocols that are other ways to a lasting tag."""

import hashlib
import shutil

import pytest

from tests.harness import Pair, fails
from tests.harness.long_work import MANY, assert_idle, cancel_when, has_worked
from tests.harness.party import call_sql
from tests.harness.protocols import PRECOMPUTED, SHARING


def downloaded(pair):
    audit = "SELECT sum(bytes_sent) FROM psi.audit WHERE operation = 'download'"
    return pair.publisher.value(audit)


@pytest.mark.parametrize("protocol", SHARING)
def test_shared_columns_and_budgets(duckdb_pair, protocol):
    pair, options = duckdb_pair, {"key": "email", "protocol": protocol}
    source = "FROM customers WHERE n >= 950"
    pair.publish(source, protocol=protocol, share="n", max_keys=450, replace=True)
    for expected in '{"n":999}', '{"n":7}':
        found = pair.querier.sql(call_sql("match", "bigco.customers", "leads", **options))
        assert (len(found), max(found)[3]) == (50, expected)
        pair.publisher.call("refresh", "customers", f"SELECT email, 7 AS n {source}")
    with fails("policy", "needs 200 keys and the budget has 50"):
        pair.count(protocol=protocol)


def test_dh_keeps_its_masked_copy_sealed_and_follows_by_deltas(pair):
    publisher, querier, keys = pair.publisher, pair.querier, 30_000
    publisher.create_emails("customers", range(keys))
    querier.create_emails("leads", range(keys - 10, keys + 10))
    with fails("call", "protocol 'dh' cannot share"):
        pair.publish(protocol="dh", share="n")
    pair.publish(protocol="dh")

    def download(expected):
        before = downloaded(pair) or 0
        assert pair.count(protocol="dh") == expected
        return downloaded(pair) - before

    def copy():
        folder = hashlib.sha256(b"bigco.customers.masked").hexdigest()[:32]
        return {path.name: path for path in querier.cache.glob(f"{folder}/*")}

    assert download(10) > 32 * keys
    first = copy()
    assert len(first) == 3
    assert download(10) == 0
    assert copy() == first

    publisher.sql(f"DELETE FROM customers WHERE n = {keys - 1}")
    publisher.create_emails("newcomers", range(keys, keys + 5))
    publisher.sql("INSERT INTO customers SELECT * FROM newcomers")
    publisher.call("refresh", "customers")
    assert 0 < download(14) < 10_000
    assert len(copy()) == len(first)

    # Any part of it may be lost, and the points that it was made of need not be fetched again.
    for index in range(len(first)):
        sorted(copy().values())[index % len(copy())].unlink()
        assert download(14) == 0
    shutil.rmtree(querier.cache)
    assert download(14) > 32 * keys
    querier.call("purge", "bigco.customers")
    assert not copy()


@pytest.mark.parametrize("protocol", PRECOMPUTED)
def test_cancelling(duckdb_pair, protocol):
    pair = duckdb_pair
    pair.publish("FROM customers WHERE n >= 990", protocol=protocol, replace=True)
    query = call_sql("count", "bigco.customers", MANY, key="email", protocol=protocol)
    cancel_when(pair.querier, query, has_worked(pair.publisher, 0.3))
    assert_idle(pair.querier)
    assert pair.count(protocol=protocol) == 10


def test_cancelling_an_rsa_publish(start):
    publisher = start("bigco")
    sql = call_sql("publish", "d", f"{MANY} LIMIT 20000", key="email", kind="email", protocol="rsa")
    for seconds in 0.15, 3:
        cancel_when(publisher, sql, has_worked(publisher, seconds))


def test_circuits_are_streamed(start):
    pair = Pair(start("bigco"), start("acme"))
    pair.publisher.create_emails("customers", range(100))
    pair.querier.create_emails("leads", range(50, 4050))
    pair.publish(protocol="garbled_aes")
    assert pair.count("FROM leads LIMIT 60", protocol="garbled_aes") == 50
    parties = pair.publisher, pair.querier
    before, query = (
        [party.memory_bytes() for party in parties],
        pair.querier.submit(pair.join_sql(protocol="garbled_aes")),
    )
    while not query.done():
        growth = [party.memory_bytes() - held for party, held in zip(parties, before, strict=True)]
        assert max(growth) < 100 << 20
    assert len(query.result().rows) == 50
    assert pair.publisher.value("SELECT max(bytes_sent) FROM psi.audit") > 600 << 20
