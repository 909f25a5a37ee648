"""Every protocol against a plain join, with each engine in each role."""

import pytest

from tests.harness import Pair, fails
from tests.harness.party import call_sql
from tests.harness.protocols import PRECOMPUTED, PROTOCOLS

# The publisher's numbers and the querier's.
CASES = {
    "both empty": ([], []),
    "empty dataset": ([], [1, 2]),
    "empty query": ([1, 2], []),
    "one in one": ([7], [7]),
    "one beside one": ([7], [8]),
    "two and two": ([1, 2], [2, 3]),
    "few in many": (range(300), [5, 299, 300]),
    "many in few": ([5, 150, 999], range(200)),
    "duplicates and nulls": ([1, 1, 2, None, 3, 3, 3], [3, 3, None, 4, 4, 1]),
    "no overlap": (range(45), range(45, 90)),
    "full overlap": (range(81), range(81)),
}


# Enough for several batches of every kind.
LARGE = {"spot_fast": 300_000, "spot_low": 300_000, "rsa": 1200, "garbled_aes": 4000}


def fill(party, table, numbers):
    party.sql(f"DROP TABLE IF EXISTS {table}; CREATE TABLE {table} (n int, email text)")
    rows = [
        f"({at}, {'NULL' if n is None else repr(f'user{n}@example.com')})"
        for at, n in enumerate(numbers)
    ]
    if rows:
        party.sql(f"INSERT INTO {table} VALUES {', '.join(rows)}")


def check(pair, protocol, theirs, ours, case=""):
    """Both tables are on the querier, where SQL can join them in the clear."""
    fill(pair.querier, "customers", theirs)
    fill(pair.querier, "leads", ours)
    plain = "SELECT * FROM leads WHERE email IN (SELECT email FROM customers)"
    assert pair.join(protocol=protocol) == sorted(pair.querier.sql(plain)), case


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_on_both_engines(pair, protocol):
    conforms(pair, protocol)


@pytest.mark.parametrize("protocol", ["oprf", *PRECOMPUTED])
@pytest.mark.parametrize("kind", ["cuckoo", "bloom"])
def test_with_the_other_filters(start, protocol, kind):
    conforms(Pair(start("bigco"), start("acme")), protocol, filter=kind)


def conforms(pair, protocol, **options):
    """Each case is a refresh from the one before."""
    fill(pair.publisher, "customers", [])
    pair.publish(protocol=protocol, **options)
    for case, (theirs, ours) in CASES.items():
        fill(pair.publisher, "customers", theirs)
        pair.publisher.call("refresh", "customers", max_removed=1)
        check(pair, protocol, theirs, ours, case)

    options = {"key": "email", "protocol": protocol}
    fill(pair.querier, "leads", [80, 81, 80, None])
    left = pair.keys_left()
    counted = pair.querier.call("count", "bigco.customers", "leads", pad_to=9, **options)
    assert (counted["matches"], counted["keys"], counted["skipped"]) == (1, 2, 1)
    assert left - pair.keys_left() == 9
    matched = pair.querier.sql(
        call_sql("match", "bigco.customers", "leads", id="n", all_rows=True, **options)
    )
    assert [row[1] for row in sorted(matched)] == ["matched", "unmatched", "matched", "skipped"]

    assert pair.publisher.call("rotate", "customers")["added"] == 0
    check(pair, protocol, range(81), range(70, 100))
    outcomes = "SELECT DISTINCT outcome FROM psi.audit"
    assert pair.publisher.sql(outcomes) == pair.querier.sql(outcomes) == [("ok",)]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_large_and_very_unequal_sets(duckdb_pair, protocol):
    pair, many = duckdb_pair, LARGE.get(protocol, 36_000)
    for theirs, ours in (many, 3), (3, many // 4), (many // 8, many // 8 + 1):
        pair.publisher.sql("DROP TABLE customers")
        pair.querier.sql("DROP TABLE leads")
        pair.publisher.create_emails("customers", range(0, 2 * theirs, 2))
        pair.querier.create_emails("leads", range(0, 3 * ours, 3))
        pair.publish(protocol=protocol, replace=True)
        plain = f"SELECT * FROM leads WHERE n % 2 = 0 AND n < {2 * theirs}"
        assert pair.join(protocol=protocol) == sorted(pair.querier.sql(plain))


@pytest.mark.parametrize("protocol", PROTOCOLS[1:])
def test_alternatives_and_both_sides_must_name_it(duckdb_pair, protocol):
    pair = duckdb_pair
    source = "SELECT * FROM customers WHERE n >= 990"
    pair.publish(source, key="email | n", kind="email | exact", protocol=protocol, replace=True)
    rows = "(1, 'user995@example.com', 1), (2, NULL, 996), (3, 'a@b.example', 5)"
    leads = f"FROM (VALUES {rows}) t(id, e, n)"
    options = {"key": "e | n", "id": "id"}
    with fails("policy", f"uses protocol '{protocol}', not 'oprf'"):
        pair.querier.sql(call_sql("match", "bigco.customers", leads, **options))
    assert pair.keys_left() == 10_000_000
    found = pair.querier.sql(
        call_sql("match", "bigco.customers", leads, protocol=protocol, **options)
    )
    assert sorted(found) == [("1", "matched", "e", None), ("2", "matched", "n", None)]

    for refused in {"reveal": "count"}, {"reveal": "aggregate"}, {"verifiable": True}:
        with fails("call", f"needs protocol 'oprf', not '{protocol}'"):
            pair.publish(dataset="other", protocol=protocol, **refused)
    with fails("call", "an exchange of files needs protocol 'oprf'"):
        pair.publisher.sql(call_sql("export", "customers"))
