"""Rows with time, held to window queries in plain SQL."""

import random
from datetime import datetime, timedelta

import duckdb

from tests.harness import fails
from tests.harness.circuit import ask, figures, fill, publish, values

START = datetime(2026, 3, 1)
MINUTES = 16
PERIOD = {"period_start": "2026-03-01", "period_end": "2026-03-01 00:16"}
MARCH = {"period_start": "2026-03-01", "period_end": "2026-04-01"}
TOUCHES = "k int, g text, t timestamp, lookback interval, priority int, cost int"
ORDERS = "k int, g text, t timestamp, v int"
WINDOW = """
SELECT p_g, g, count(DISTINCT k), sum(v){cost} FROM (
    SELECT o.*, p.g AS p_g, p.cost FROM (SELECT rowid AS id, * FROM orders) o JOIN d p USING (k)
    WHERE o.t > p.t AND o.t <= p.t + {lookback}
        AND o.t >= TIMESTAMP '2026-03-01' AND o.t < TIMESTAMP '2026-03-01 00:16'
    QUALIFY row_number() OVER ({window}) = 1
) GROUP BY ALL
"""


def test_each_credit_rule_equals_a_window_query(pair):
    """So few minutes make ties, touches at both ends, and gaps of exactly the lookback common."""
    rng, plain = random.Random(21), duckdb.connect()

    def time():
        minute = rng.randrange(-3, MINUTES + 2)
        return None if rng.random() < 0.05 else str(START + timedelta(minutes=minute))

    touches = [
        (
            rng.randrange(40),
            rng.choice("abc"),
            time(),
            f"{rng.randrange(5)} minutes",
            rng.choice([0, 1, None]),
            rng.randrange(-2, 3),
        )
        for _ in range(200)
    ]
    orders = [(rng.randrange(45), rng.choice("xy"), time(), rng.randrange(-9, 99)) for _ in touches]
    for table, columns, rows in ("d", TOUCHES, touches), ("orders", ORDERS, orders):
        plain.execute(f"CREATE TABLE {table} ({columns})")
        plain.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
        fill(pair.querier, table, columns, rows)
    fill(pair.publisher, "d", TOUCHES, touches)

    asking = {"event_time": "t", "group_by": "g", "sum": "v", "max_value": "2000"}
    for credit in "last", "first", "any":
        for options, lookback in [
            ({}, "INTERVAL 1 day"),
            ({"lookback": "3 minutes"}, "INTERVAL 3 minutes"),
            ({"lookback_column": "lookback", "priority": "priority"}, "p.lookback"),
        ]:
            if credit == "any":
                options = {**options, "priority": None, "max_groups": 3}
                window, cost = "PARTITION BY o.id, p.g", ""
            else:
                first = "p.priority DESC NULLS LAST, " if "priority" in options else ""
                direction = "DESC" if credit == "last" else "ASC"
                window = f"PARTITION BY o.id ORDER BY {first} p.t {direction}, p.g, p.cost"
                options, cost = {**options, "sum": "cost", "max_value": "2"}, ", sum(cost)"
            publish(pair, "d", group_by="g", event_time="t", credit=credit, **PERIOD, **options)
            query = WINDOW.format(cost=cost, lookback=lookback, window=window)
            expected = plain.execute(query).fetchall()
            assert len(expected) == 6
            found = figures(pair, "orders", **asking)
            assert found == {row[:2]: row[2:] for row in expected}, (credit, options)
            [plan] = ask(pair, "orders", function="plan", **asking)
            assert set(pair.querier.sql(plan["query"])) == set(expected), (credit, options)


def test_times_mean_the_same_however_they_are_written(pair):
    """Key 1 counts for the hour from 2026-03-04 00:00 in UTC."""
    pair.publisher.sql("SET TimeZone = 'Asia/Kolkata'")
    pair.querier.sql("SET TimeZone = 'America/New_York'")
    hour = "SELECT 1 AS k, DATE '2026-03-04' AS a, TIMESTAMPTZ '2026-03-04 06:30:00+05:30' AS b"
    publish(pair, hour, valid_from="a", valid_until="b", resolution="1 second", **MARCH)
    for written, matches in {
        "DATE '2026-03-04'": 1,
        "TIMESTAMP '2026-03-03 23:59:59.999'": 0,
        "TIMESTAMP '2026-03-04 00:59:59.999'": 1,
        "TIMESTAMPTZ '2026-03-03 19:00:00-05'": 1,
        "TIMESTAMPTZ '2026-03-03 20:00:00-05'": 0,
        "'2026-03-04T01:30:00+01:00'": 1,
        "'4 March 2026 12:15 AM'": 1,
        "'04/03/2026 00:30'": 1,
    }.items():
        [cell] = ask(pair, f"SELECT 1 AS k, {written} AS t", event_time="t", region="GB")
        assert cell["matches"] == matches, written
    for written, message in ("04/03/2026", "ambiguous"), ("1772582400", "not a time"):
        with fails("call", f'column "t".*{message}'):
            ask(pair, values("k, t", (1, written)), event_time="t")
    with fails("call", "needs event_time"):
        ask(pair, "SELECT 1 AS k")


def test_rows_outside_the_period_are_counted_and_a_refresh_moves_it(pair):
    days = None, "2026-02-01", "2026-02-27", "2026-03-31", "2026-04-01"
    touches = values("k, t", *enumerate(days))
    published = publish(pair, touches, event_time="t", lookback="7 days", **MARCH)
    assert (published["keys"], published["rows_outside_period"]) == (2, 3)
    orders = values("k, t", (2, "2026-03-01"), (3, "2026-04-02"), (4, "2026-04-02"), (2, None))

    def counted():
        [cell] = ask(pair, orders, event_time="t")
        return cell["matches"], cell["rows_outside_period"]

    assert counted() == (1, 3)
    moved = "period_start := DATE '2026-03-10', period_end := DATE '2026-03-10' + 31"
    pair.publisher.sql(f"SELECT * FROM psi.refresh('d', {moved})")
    assert counted() == (2, 2)
    with fails("call", "none of the source's 5 rows.*nothing was changed"):
        pair.publisher.call("refresh", "d", period_start="2027-01-01", period_end="2027-02-01")
    with fails("call", "later than period_start"):
        pair.publisher.call("refresh", "d", period_start="2027-01-01")


def test_one_person_with_many_rows_passes_no_threshold(pair):
    terms = {"trust": "honest", "min_count": 2}
    seen = values("k, t", (1, "2026-03-01"), (1, "2026-03-15"), (2, "2026-03-01"))
    publish(pair, seen, terms, event_time="t", **MARCH)
    often = [(1, str(START + timedelta(hours=11 * n + 1)), 1) for n in range(60)]
    options = {"event_time": "t", "sum": "v"}
    assert [cell["suppressed"] for cell in ask(pair, values("k, t, v", *often), **options)] == [
        True
    ]
    both = values("k, t, v", *often, (2, "2026-03-02", 1))
    assert figures(pair, both, **options) == {(None, None): (2, 61)}


def test_too_many_stretches_are_refused_or_trimmed_to_the_latest(pair):
    touches = values("k, t", *((1, f"2026-03-{day:02}") for day in range(1, 21, 2)))
    options = {"event_time": "t", "lookback": "1 hour", **MARCH}
    with fails("call", r"1 key has more stretches.*max_rows := 10 would do, at [\d.]+ kB"):
        publish(pair, touches, **options)
    assert publish(pair, touches, on_excess="trim", **options)["trimmed_rows"] == 2
    orders = values("k, t, v", *((1, f"2026-03-{day:02} 00:30", day) for day in (3, 5, 19)))
    assert figures(pair, orders, event_time="t", sum="v") == {(None, None): (1, 24)}
    latest = figures(pair, orders, event_time="t", sum="v", max_rows=1, on_excess="trim")
    assert latest == {(None, None): (1, 19)}

    for given, message in [
        ({"valid_from": "t", **MARCH}, "overlap.*credit rule"),
        ({"event_time": "t"}, "need period_start and period_end"),
        ({"lookback": "1 day"}, "lookback needs event_time"),
        (MARCH, "period_start needs rows with time"),
        ({**options, "resolution": "1 day"}, "whole number of times the resolution"),
        ({**options, "valid_until": "t"}, "one or the other"),
        ({**options, "credit": "any", "sum": "k", "max_value": "1"}, "neither sum nor priority"),
        ({**options, "max_rows": 4000}, "has room for 1016"),
    ]:
        with fails("call", message):
            publish(pair, touches, **given)
