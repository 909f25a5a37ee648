"""Counts and sums of both sides under protocol `circuit`, held to plain SQL."""

import json
import random
import statistics
from decimal import Decimal

import duckdb
import pytest

from tests.harness import Proxy, fails
from tests.harness.aggregates import series
from tests.harness.circuit import ask, figures, fill, publish, values
from tests.harness.party import call_sql

PEOPLE = "id int, a text, b text, c text, g text, v decimal(8, 2)"
PLAIN = """
WITH p AS (SELECT id, g, sum(v) AS v FROM d GROUP BY ALL),
q AS (SELECT id, g, sum(v) AS v FROM sales GROUP BY ALL),
found AS ({found}),
pair AS (SELECT q_id, arg_min(p_id, alternative) AS p_id FROM found GROUP BY ALL)
SELECT p.g, q.g, count(DISTINCT q.id), coalesce(sum(q.v), 0), coalesce(sum(p.v), 0)
FROM pair JOIN p ON p.id = p_id JOIN q ON q.id = q_id GROUP BY ALL
"""


def random_people(rng, count, groups):
    """Each alternative is shuffled on its own, and a row may lack any of its person's."""
    identifiers = [rng.sample(range(2 * count), count) for _ in "abc"]
    return [
        (
            person,
            *(rng.choice([str(each[person])] * 3 + [None]) for each in identifiers),
            rng.choice(groups),
            rng.choice([None, str(rng.randrange(-9999, 9999) / 100)]),
        )
        for person in rng.choices(range(count), k=3 * count)
    ]


def test_random_people_through_refreshes_and_rotations(pair):
    rng, plain = random.Random(20), duckdb.connect()
    for columns in "a", "ab", "abc":
        key, kind = " | ".join(columns), " | ".join(["exact"] * len(columns))
        found = " UNION ALL ".join(
            f"SELECT {n} AS alternative, q.id AS q_id, p.id AS p_id "
            f"FROM sales q JOIN d p USING ({column})"
            for n, column in enumerate(columns)
        )
        options = {"key": key, "person": "id", "group_by": "g", "sum": "v"}
        for function in "publish", "refresh", "rotate":
            tables = {
                "d": random_people(rng, 60, ["a", "", "é", None, "z"]),
                "sales": random_people(rng, 70, ["x", "y", None]),
            }
            for table, rows in tables.items():
                plain.execute(f"CREATE OR REPLACE TABLE {table} ({PEOPLE})")
                plain.executemany(f"INSERT INTO {table} VALUES (?, ?, ?, ?, ?, ?)", rows)
                fill(pair.querier, table, PEOPLE, rows)
            fill(pair.publisher, "d", PEOPLE, tables["d"])
            if function == "publish":
                publish(pair, "d", kind=kind, max_groups=5, max_value="1000", **options)
            else:
                pair.publisher.call(function, "d", max_removed=1)
            rows = plain.execute(PLAIN.format(found=found)).fetchall()
            assert len(rows) > 5
            assert figures(pair, "sales", **options) == {row[:2]: row[2:] for row in rows}

        # The querier has a copy of the publisher's table, and so can run what the call stands for.
        [plan] = ask(pair, "sales", function="plan", **options)
        assert set(pair.querier.sql(plan["query"])) == set(rows)


def test_the_plan_is_free_and_tells_the_charge_and_the_bytes(pair):
    source = series("n % 5 AS g, n % 7 AS h, 1.5 AS v", 1001)
    terms = {"epsilon": 2, "max_keys": 1001}
    publish(pair, series("n % 3 AS g, 2 AS v", 2345), terms, group_by="g", sum="v", max_value="3")
    options = {"group_by": "g, h", "sum": "v", "max_value": "500.00"}
    [plan] = ask(pair, source, function="plan", **options)
    assert (plan["keys"], plan["cells"], pair.keys_left("d")) == (1001, 105, 1001)

    pair.publisher.call("grant", "d", "acme", max_bytes=plan["bytes"] - 1)
    with fails("policy", f"takes {plan['bytes']} bytes.*max_bytes.*not charged"):
        ask(pair, source, **options)
    granted = pair.publisher.call("grant", "d", "acme", max_bytes=plan["bytes"])
    with Proxy(pair.port) as proxy:
        pair.route(proxy.port)
        cells = ask(pair, source, **options)
    pair.route(pair.port)
    assert plan["bytes"] < proxy.total_bytes < 1.01 * plan["bytes"]
    assert (len(cells), pair.keys_left("d")) == (105, 0)
    assert json.loads(cells[1]["querier_group"]) == {"g": "0", "h": "1"}
    assert {cell["querier_keys"] for cell in cells} == {28, 29}
    for column in "noise_stddev", "sum_noise_stddev", "publisher_sum_noise_stddev":
        assert cells[0][column] == plan[column]
    # A cheat has three bins, three lanes share epsilon, and a value of 3 has room for -4.
    stated = [plan["noise_stddev"], *plan["sum_noise_stddev"], *plan["publisher_sum_noise_stddev"]]
    assert stated == pytest.approx([2**0.5 * 4.5 * most for most in (1, 500, 4)], rel=0.01)

    offer = pair.querier.call("offers", "bigco")
    assert offer["keys"] == 2400
    assert offer["query"] == granted["query"]
    assert '"v" AS publisher_value_1' in offer["query"]


def test_thresholds_totals_and_the_remainder(pair):
    def cells(terms, **options):
        named = "CASE WHEN n <= 70 THEN 'a' WHEN n <= 170 THEN 'b' ELSE 'c' || n % 3 END"
        source = series(f"{named} AS g, 0.5 AS v", 230)
        publish(pair, source, terms, group_by="g", sum="v", max_value="1", **options)
        columns = "publisher_group", "matches", "publisher_sums", "publisher_keys", "is_remainder"
        found = ask(pair, series("1", 999, 22))
        return [(*(cell[name] for name in columns), cell["publisher_totals"]) for cell in found]

    assert cells({"trust": "honest"}, min_group=None) == [
        ("a", None, None, None, False, None),
        ("b", 100, [50], None, False, None),
        (None, 60, [30], None, True, None),
    ]
    assert cells({"trust": "honest", "min_count": 49}, min_group=61, show_totals=True) == [
        ("b", 100, [50], 100, False, [50]),
        (None, 109, [Decimal("54.5")], 130, True, [65]),
    ]
    assert cells({"trust": "honest", "min_count": 49})[0][:2] == ("a", 49)
    for more in {"show_totals": True}, {"sum": "v, k", "max_value": "1, 999"}:
        options = {"key": "k", "kind": "exact", "reveal": "aggregate", "replace": True, **more}
        with fails("call", "would disclose more"):
            pair.publisher.call("publish", "d", series("1 AS v", 230), **options)


def test_a_count_has_alternatives_noise_and_a_threshold(pair):
    theirs = values("a, b", ("1", "x"), ("2", None), (None, "z"))
    ours = values("a, b", ("1", "x"), ("1", "x"), ("9", "z"), ("8", "y"), (None, None))
    options = {"key": "a | b", "kind": "exact | exact", "reveal": "count", "protocol": "circuit"}
    with fails("call", r"needs noise or trust.*epsilon := 1\)"):
        publish(pair, theirs, {}, **options)

    def count(**terms):
        pair.publisher.call("grant", "d", "acme", max_keys=99, **terms)
        [row] = ask(pair, ours, function="count", key="a | b")
        return [row[name] for name in ("matches", "keys", "skipped", "suppressed", "noise_stddev")]

    assert count(trust="honest") == [2, 3, 1, False, 0]
    assert pair.keys_left("d") == 99 - 6
    assert count(min_count=3) == [None, 3, 1, True, 0]
    assert count(min_count=0, epsilon=1, trust="none")[4] == pytest.approx(9 * 2**0.5, rel=0.01)
    with fails("policy", "use psi.count"):
        ask(pair, ours, key="a | b")
    with fails("call", "needs protocol 'oprf'"):
        pair.publisher.call("export", "d")


def test_a_publishers_key_past_a_cap_is_refused_or_trimmed(pair):
    everyone = series("1", 9)
    groups = values("k, g", (1, "a"), (1, "b"), (1, "c"), (2, "a"), (2, "b"), (3, "a"))
    with fails("call", r"2 keys are in more .* max_groups := 3 would do, at [\d.]+ kB .* in place"):
        publish(pair, groups, group_by="g")
    assert publish(pair, groups, group_by="g", max_groups=2, on_excess="trim")["trimmed_rows"] == 1
    assert figures(pair, everyone) == {("a", None): (2,), ("b", None): (2,), ("c", None): (1,)}

    costs = values("k, v", (1, 30), (1, 31), (2, -51), (3, 50))
    with fails("call", r"2 keys have a value .* max_value of 61 would do"):
        publish(pair, costs, sum="v", max_value="50")
    assert publish(pair, costs, sum="v", max_value="50", on_excess="trim")["trimmed_rows"] == 2
    assert figures(pair, everyone) == {(None, None): (3, 50)}
    with fails("call", "no fixed number of decimal places.*'50.00'"):
        publish(pair, values("k, v", (1, "1.5"), (2, "1.25")), sum="v", max_value="50")
    with fails("call", "257 groups are too many"):
        publish(pair, series("n AS g", 257), group_by="g")


def test_a_queriers_key_past_a_cap_is_refused_or_trimmed(pair):
    publish(pair, series("1", 9))
    rows = values("k, g, v", (1, "a", 4), (1, "b", -5), (1, "c", 6), (2, "c", 1))
    options = {"group_by": "g", "sum": "v"}
    with fails("call", r"1 key has more rows .* max_rows := 3 would do, at [\d.]+ MB in place"):
        ask(pair, rows, max_rows=2, **options)
    for source, more, message in [
        (series("CAST(1 AS float8) AS v", 3), {"sum": "v"}, "float.*cast it"),
        (series("CAST(9000000000000 AS bigint) AS v", 2), {"sum": "v"}, "out of range.*round"),
        (series("'1,5' AS v", 2), {"sum": "v"}, "no number"),
        (series("n AS g", 16385), {"group_by": "g"}, "too many cells"),
        (series("1", 5), {"pad_to": 4}, "pad_to"),
        (series("1", 5), {"pad_to": 10**12}, "pad_to"),
        (series("1 AS t", 5), {"event_time": "t"}, "has no time"),
    ]:
        with fails("call", message):
            ask(pair, source, **more)
    assert pair.keys_left("d") == 10**7

    for _ in "first", "repeat":
        cells = ask(pair, rows, max_rows=2, on_excess="trim", max_value="7", run_id="r", **options)
        assert [(cell["sums"], cell["clamped_keys"], cell["trimmed_rows"]) for cell in cells] == [
            ([4], 0, 0),
            ([-3], 1, 0),
            ([1], 0, 1),
        ]
    assert pair.keys_left("d") == 10**7 - 2


def test_an_identifier_stands_for_one_person(pair):
    family = values("id, a, b", (1, "ann", "home"), (2, "bo", "home"), (3, None, "home"))
    moved = values("id, a, b", (1, "ann", None), (1, "anne", "home"))
    key, kind = "a | b", "exact | exact"
    for source, person, message in [
        (family, None, "(?s)1 identifier belongs to more than one key.*'home'"),
        (moved, "id", "1 person has different values"),
    ]:
        with fails("call", message):
            publish(pair, source, key=key, kind=kind, person=person)
        publish(pair, source, key=key, kind=kind, person=person, on_excess="trim")
        with fails("call", message):
            ask(pair, source, key=key, person=person)

    published = publish(pair, family, key=key, kind=kind, on_excess="trim")
    assert (published["keys"], published["trimmed_rows"]) == (2, 3)
    assert figures(pair, values("a, b", ("x", "home"), ("bo", "y")), key=key) == {
        (None, None): (1,)
    }
    [cell] = ask(pair, family, key=key, on_excess="trim")
    assert (cell["matches"], cell["trimmed_rows"]) == (2, 3)


def test_a_refresh_counts_changes_and_an_empty_side_gives_zeros(pair):
    publish(pair, series("n % 2 AS g", 10), group_by="g")
    changed = pair.publisher.call("refresh", "d", series("n % 2 + least(n, 9) - n AS g", 11, 3))
    assert [changed[name] for name in ("keys", "added", "removed", "changed")] == [9, 1, 2, 1]
    assert [cell["matches"] for cell in ask(pair, series("1", 0))] == [0, 0, 0]
    pair.publisher.call("refresh", "d", series("1 AS g", 0), max_removed=1)
    assert [cell["matches"] for cell in ask(pair, series("1", 10))] == [0]


def test_under_epsilon_powers_of_two_spell_out_nobody(pair):
    """In each of 64 cells the querier gives 12 people the weights 1, 2, 4, ..."""
    rng = random.Random(2)
    members = {k for k in range(768) if rng.random() < 0.5}
    weighed = values("k, g, v", *((k, f"{k // 12:02}", 1 << k % 12) for k in range(768)))

    def share_guessed(terms):
        publish(pair, values("k", *((k,) for k in members)), {"min_count": 0, **terms})
        cells = ask(pair, weighed, group_by="g", sum="v", max_value="2048")
        guesses = [int(cells[k // 12]["sums"][0]) >> k % 12 & 1 for k in range(768)]
        return statistics.mean(guess == (k in members) for k, guess in enumerate(guesses))

    assert share_guessed({"trust": "honest"}) == 1
    # A coin is this far from a half less than once in a million times.
    assert abs(share_guessed({"epsilon": 1}) - 0.5) < 0.1
    with fails("policy", "needs max_value"):
        ask(pair, weighed, sum="v")


def test_a_publisher_with_a_group_for_each_person_learns_nothing(pair):
    publish(pair, series("n AS g", 100), {"trust": "honest", "min_count": 1}, group_by="g")
    for first, matches in (1, 50), (76, 25), (500, 0):
        source = series(f"n * {first} AS v", first + 49, first)
        assert len(figures(pair, source, sum="v")) == matches
    seen = """SELECT DISTINCT keys, bytes_received, bytes_sent, outcome, details
        FROM psi.audit WHERE operation = 'aggregate'"""
    assert len(pair.publisher.sql(seen)) == 1


def test_the_light_protocol_must_be_named_and_needs_trust(pair):
    options = {"key": "k", "kind": "exact", "reveal": "aggregate", "protocol": "oprf"}
    with fails("call", "sum needs .* 'circuit'"):
        pair.publisher.call("publish", "d", series("1 AS v", 9), sum="v", **options)
    with fails("call", "no noise that holds.*protocol := 'circuit'"):
        publish(pair, series("1", 9), {"epsilon": 1}, **options)
    publish(pair, series("1", 9), **options)
    with fails("policy", "uses protocol 'oprf', not 'circuit'"):
        ask(pair, series("1", 5))
    assert figures(pair, series("1", 5), protocol="oprf") == {(None, None): (5,)}
    assert "circuit" in {row[0] for row in pair.querier.sql(call_sql("advise", 1000, 1000))}
