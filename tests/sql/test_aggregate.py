"""Sums by group under the light protocol, held to the same join and GROUP BY in plain SQL."""

import random
import statistics
from decimal import Decimal

import duckdb
import pytest

from tests.harness import SqlError, fails, literal
from tests.harness.aggregates import aggregate_sql, cells, publish, series
from tests.harness.exchange import carry, send_filter, send_response
from tests.harness.party import call_sql

PLAIN = """
WITH ours AS (SELECT DISTINCT k, campaign FROM seen WHERE k IS NOT NULL),
theirs AS (SELECT k, store, sum(revenue) AS revenue, sum(orders) AS orders FROM sales
           WHERE k IS NOT NULL GROUP BY ALL)
SELECT p.campaign, q.store, count(t.k), [coalesce(sum(t.revenue), 0), coalesce(sum(t.orders), 0)]
FROM (SELECT DISTINCT campaign FROM ours) p CROSS JOIN (SELECT DISTINCT store FROM theirs) q
LEFT JOIN (SELECT * FROM ours JOIN theirs USING (k)) t
    ON t.campaign IS NOT DISTINCT FROM p.campaign AND t.store IS NOT DISTINCT FROM q.store
GROUP BY ALL
"""


def insert(table, rows):
    values = ", ".join(f"({', '.join(map(literal, row))})" for row in rows)
    return f"INSERT INTO {table} VALUES {values}"


def test_random_tables_through_refreshes_and_rotations(pair):
    rng, plain = random.Random(6), duckdb.connect()
    seen = "CREATE TABLE seen (k int, campaign text)"
    sales = "CREATE TABLE sales (k int, store text, revenue decimal(12, 2), orders bigint)"
    for step, function in enumerate(["publish", "refresh", "refresh", "rotate", "refresh"]):
        campaign = {k: rng.choice(["a", "b", "", "é", None]) for k in range(400)} | {None: "a"}
        store = {k: rng.choice(["x", "y", None]) for k in range(900)} | {None: "only-nulls"}
        # The last round has no key in common.
        buyers = [None, *range(500, 900)] if step == 4 else [None, *range(200, 600)]
        seen_rows = [(k, campaign[k]) for k in rng.choices([None, *range(400)], k=700)]
        sales_rows = [
            (
                k,
                store[k],
                rng.choice([None, str(rng.randrange(-9999, 99999) / 100)]),
                rng.randrange(3),
            )
            for k in rng.choices(buyers, k=600)
        ]
        for party, table, sql, rows in [
            (pair.publisher, "seen", seen, seen_rows),
            (pair.querier, "sales", sales, sales_rows),
        ]:
            for run in party.sql, plain.execute:
                run(f"DROP TABLE IF EXISTS {table}; {sql}; {insert(table, rows)}")
        if function == "publish":
            publish(pair, "seen", group_by="campaign", min_group=1)
        else:
            pair.publisher.call(function, "customers")
        found = cells(pair, "sales", sum="revenue, orders", group_by="store")
        assert len(found) == 15
        assert {row[:2]: row[2:] for row in found} == {
            row[:2]: row[2:] for row in plain.execute(PLAIN).fetchall()
        }


def test_exact_decimals_clamping_and_no_rows(pair):
    publish(pair, series("1", 10))
    rows = "SELECT * FROM (VALUES (1, 2147483647, 0.10), (2, 1, 0.20), (2, NULL, -5), (99, 7, 7))"
    rows += " t(k, big, price)"
    assert cells(pair, rows, sum="big, price") == [(None, None, 2, [2147483648, Decimal("-4.70")])]
    clamped = cells(pair, rows, sum="big, price", max_value="500, 0.005")
    assert clamped == [(None, None, 2, [501, 0])]
    assert cells(pair, rows) == [(None, None, 2, [])]
    assert cells(pair, f"{rows} WHERE k < 0", sum="big") == [(None, None, 0, [0])]
    pair.publisher.call("refresh", "customers", series("1", 0), max_removed=1)
    assert cells(pair, rows, sum="big") == [(None, None, 0, [0])]


def test_small_groups_are_merged_and_small_cells_withheld(pair):
    def rows(edges):
        names = " ".join(f"WHEN n <= {last} THEN '{name}'" for name, last in edges.items())
        source = series(f"CASE {names} END AS g", max(edges.values()))
        publish(pair, source, {"min_count": 50}, group_by="g", replace=True)
        return [
            row[:6] for row in pair.querier.sql(aggregate_sql(series("2 AS v", 999, 31), sum="v"))
        ]

    assert rows({"a": 70, "b": 170, "c": 200, "d": 230}) == [
        ("a", None, None, None, True, False),
        ("b", None, 100, [200], False, False),
        (None, None, 60, [120], False, True),
    ]
    assert rows({"a": 70, "b": 170, "c": 200}) == [
        ("b", None, 100, [200], False, False),
        (None, None, 70, [140], False, True),
    ]


def test_what_cannot_be_summed_is_refused_before_any_charge(pair):
    with fails("call", "two groups.*one group"):
        publish(pair, "SELECT 1 AS k, unnest(ARRAY['a', 'b']) AS g", group_by="g")
    publish(pair, series("n AS g", 200), group_by="g", min_group=1)
    for source, options, message in [
        ("SELECT 1 AS k, unnest(ARRAY['a', 'b']) AS g", {"group_by": "g"}, "two groups.*instead"),
        (series("CAST(1 AS float8) AS v", 3), {"sum": "v"}, "float.*cast it"),
        (series("CAST(9000000000000 AS bigint) AS v", 2), {"sum": "v"}, "out of range.*round"),
        (series("'1,5' AS v", 2), {"sum": "v"}, "no number"),
        (series("1 AS v", 2), {"sum": "v", "max_value": "1, 2"}, "max_value"),
        (series("n AS g", 100), {"group_by": "g"}, "too many cells.*coarsely"),
        (series("1", 5), {"pad_to": 4}, "pad_to"),
    ]:
        with fails("call", message):
            cells(pair, source, **options)
    with fails("policy", "use psi.aggregate"):
        pair.count(series("1", 5), key="k", protocol="oprf")
    pair.publisher.call("grant", "customers", "acme", epsilon=0.01)
    with fails("policy", "needs max_value"):
        cells(pair, series("1 AS v", 2), sum="v")
    with fails("policy", "noise.*out of range"):
        cells(pair, series("1 AS v", 2), sum="v", max_value="1000000000000")
    assert pair.keys_left() == 10_000_000


def test_noise_is_on_every_cell_and_as_stated(pair):
    publish(pair, series("n % 40 AS g", 2000), {"epsilon": 1}, group_by="g")
    source = series("n % 50 AS g, 0.5 AS v", 9000, 8001)
    rows = pair.querier.records(aggregate_sql(source, sum="v", group_by="g", max_value="2.5"))
    assert len(rows) == 2000
    for noise, stated, scale in [
        ([row["matches"] for row in rows], rows[0]["noise_stddev"], 2),
        ([float(row["sums"][0]) for row in rows], rows[0]["sum_noise_stddev"][0], 5),
    ]:
        assert stated == pytest.approx(scale * 2**0.5, rel=0.02)
        # Each is six standard errors.
        assert abs(statistics.mean(noise)) < 0.14 * stated
        assert statistics.stdev(noise) == pytest.approx(stated, rel=0.16)


def test_the_epsilon_budget_holds_and_a_repeat_spends_none(pair):
    publisher, querier, source = pair.publisher, pair.querier, series("1 AS v", 100)
    publish(pair, source, {"epsilon": 0.1, "max_epsilon": 0.4})
    options = {"sum": "v", "max_value": "1000"}
    first = cells(pair, source, run_id="r", **options)
    statements = [querier.submit(aggregate_sql(source, **options), f"s{n}") for n in range(6)]
    errors = [statement.exception() for statement in statements]
    assert errors.count(None) == 3
    assert all(isinstance(e, SqlError) and "max_epsilon" in str(e) for e in errors if e)

    publisher.kill()
    publisher.open()
    pair.serve()
    publisher.call("rotate", "customers")
    publisher.call("revoke", "customers", "acme")
    publisher.call(
        "grant", "customers", "acme", max_keys=999, trust="honest", epsilon=0.1, max_epsilon=0.4
    )
    with fails("policy", "max_epsilon"):
        cells(pair, source, **options)
    assert cells(pair, source, run_id="r", **options) == first
    assert querier.value("SELECT epsilon_left FROM psi.offers('bigco')") == 0
    assert publisher.sql("SELECT epsilon_spent, queries_spent FROM psi.grants") == [(0.4, 4)]
    with fails("call", "other input"):
        cells(pair, series("2 AS v", 100), run_id="r", **options)


def test_by_files_with_padding_and_the_same_noise_on_a_repeat(pair):
    publish(pair, series("n % 2 AS g", 200), group_by="g")
    source, options = series("1.5 AS v", 300, 101), {"sum": "v", "max_value": "900"}
    send_filter(pair)
    request = call_sql(
        "request", "bigco.customers", source, key="k", protocol="oprf", pad_to=500, **options
    )
    carry(pair.querier, request, pair.publisher, "request")

    def respond():
        send_response(pair)
        return cells(pair, source, response="response", **options)

    exact = [("0", None, 50, [75]), ("1", None, 50, [75])]
    assert respond() == exact
    pair.publisher.call("grant", "customers", "acme", epsilon=0.1)
    assert respond() == respond() != exact
    assert pair.publisher.sql("SELECT keys_spent, epsilon_spent FROM psi.grants") == [(1000, 0.1)]
    with fails("call", "source has changed"):
        cells(pair, source.replace("1.5", "2.5"), response="response", **options)


def test_both_sides_spill(duckdb_pair):
    pair = duckdb_pair
    pair.publisher.call("stop")
    for party in pair.publisher, pair.querier:
        party.configure("memory_limit", "1MB")
    pair.serve()
    publish(pair, series("n % 2 AS g", 120_000), group_by="g", replace=True)
    assert cells(pair, series("n AS v", 130_000, 100_001), sum="v") == [
        ("0", None, 10_000, [sum(range(100_002, 120_001, 2))]),
        ("1", None, 10_000, [sum(range(100_001, 120_000, 2))]),
    ]


def test_clamping_is_counted_for_each_of_the_queriers_groups(pair):
    publish(pair, series("1", 10))
    source = series("CASE WHEN n = 1 THEN -9 ELSE n END AS v, 1 AS w, n % 2 AS g", 20)
    options = {"sum": "v, w", "group_by": "g"}
    for max_value, clamped in (None, [0, 0]), ("8, 1", [6, 7]), ("20, 1", [0, 0]):
        sql = aggregate_sql(source, max_value=max_value, run_id=f"r{max_value}", **options)
        for _ in "first", "repeat":
            assert [row["clamped_keys"] for row in pair.querier.records(sql)] == clamped


def test_padding_past_the_budget_is_refused_before_any_of_it_is_made(pair):
    publish(pair, series("1", 10))
    with fails("policy", "needs 1000000000000 keys"):
        cells(pair, series("1", 5), pad_to=10**12)
    refusals = "SELECT count(*) FROM psi.audit WHERE outcome = 'refused'"
    assert pair.publisher.value(refusals) == 1
    assert pair.keys_left() == 10_000_000
    send_filter(pair)
    with fails("call", "pad_to"):
        pair.querier.call(
            "request", "bigco.customers", series("1", 5), key="k", protocol="oprf", pad_to=10**12
        )
