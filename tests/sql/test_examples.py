"""Runs each story of sql-examples, and holds it to the rows that it shows."""

import re

import duckdb
import pytest

from tests.harness import ROOT, DuckDbParty, PostgresParty, literal
from tests.harness.party import render

ENGINES = {"DuckDB": DuckDbParty, "PostgreSQL": PostgresParty}
STEP = re.compile(r"^-- @(\w+).*$|^((?!--)\S[\s\S]*?;)$((?:\n-- => .*)*)", re.M)


def same(rows, plain):
    assert rows == plain


def lift_is_within_its_interval(rows, plain):
    [(_, _, lift, margin)], [(true_lift, margin_without_noise)] = rows, plain
    assert margin_without_noise < margin < 2 * margin_without_noise
    assert abs(float(lift) - true_lift) < 3 * margin < true_lift


def credit_is_within_its_error(rows, plain):
    for (campaign, revenue, error), (name, linear) in zip(rows, plain, strict=True):
        assert campaign == name
        assert abs(revenue - linear) < 4 * error < linear / 2


# What each story's last table is held to.
PLAIN = {
    "conversion-measurement": (
        same,
        """WITH credited AS (
            SELECT campaign, o.email, price - coalesce(amount, 0) AS revenue
            FROM orders o LEFT JOIN refunds USING (order_id) JOIN impressions i ON i.email = o.email
            WHERE bought_at > seen_at AND bought_at <= seen_at + to_days(if(clicked, 28, 1))
            QUALIFY row_number()
                OVER (PARTITION BY order_id ORDER BY clicked DESC, seen_at DESC) = 1
        ), cells AS (
            SELECT campaign, count(DISTINCT email) AS buyers, count(*) AS n, sum(revenue) AS revenue
            FROM credited GROUP BY ALL HAVING buyers >= 50)
        SELECT campaign, buyers, n, revenue, sum(cost), (revenue / sum(cost))::decimal(8, 2)
        FROM impressions LEFT JOIN cells USING (campaign) GROUP BY 1, 2, 3, 4 ORDER BY 1""",
    ),
    "reach-and-frequency": (
        same,
        """SELECT coalesce(campaign, 'all campaigns'), count(DISTINCT email) AS reached,
            (reached / 10)::decimal(4, 1), (count(*) / reached)::decimal(6, 2)
        FROM impressions JOIN customers USING (email) GROUP BY ROLLUP (campaign) ORDER BY 2 DESC""",
    ),
    "audience-overlap": (
        same,
        """WITH cells AS (
            SELECT tier, segment, if(count(*) >= 50, count(*), NULL) AS people
            FROM customers c JOIN audience a ON c.email = a.email OR c.phone = a.phone GROUP BY ALL
        ), shares AS (SELECT segment, count(*) / 1000 AS share FROM audience GROUP BY ALL)
        SELECT tier, segment, people,
            round(100 * people / sum(people) OVER (PARTITION BY tier) / share)::int
        FROM cells JOIN shares USING (segment) ORDER BY ALL""",
    ),
    "lift": (
        lift_is_within_its_interval,
        """WITH people AS (
            SELECT arm, s.email, coalesce(sum(revenue), 0) AS spent FROM study s
            LEFT JOIN orders o ON o.email = s.email AND bought_at >= opportunity_at GROUP BY ALL
        ), arms AS (
            SELECT arm, avg(spent) AS mean, var_pop(spent) / count(*) AS v FROM people GROUP BY ALL)
        SELECT sum(if(arm = 'test', mean, -mean)), 1.96 * sqrt(sum(v)) * 0.9 FROM arms""",
    ),
    "multi-touch": (
        credit_is_within_its_error,
        """SELECT campaign, sum(share) FROM (
            SELECT campaign, revenue / count(*) OVER (PARTITION BY order_id) AS share
            FROM orders JOIN impressions USING (email)
            WHERE bought_at > seen_at AND bought_at <= seen_at + INTERVAL 14 days
        ) GROUP BY ALL ORDER BY ALL""",
    ),
}


@pytest.mark.parametrize("path", sorted(ROOT.glob("sql-examples/*.sql")), ids=lambda p: p.stem)
def test_story(path, start):
    text = path.read_text()
    cast = re.findall(r"^-- @(\w+) on (\w+)", text, re.M)
    parties = {name: start(name, ENGINES[engine]) for name, engine in cast}
    known = {f"{name}_identity": party.identity for name, party in parties.items()}
    checked = 0
    for turn, sql, shown in STEP.findall(text):
        if turn:
            speaker = turn
            continue
        sql = re.sub(r"(?<!:):(\w+_(?:identity|url))", lambda m: literal(known[m[1]]), sql)
        sql = re.sub(r"(?<!:):(\w+)\.(\w+)", lambda m: sent(parties[m[1]], m[2]), sql)
        rows = parties[speaker].sql(sql)
        if "psi.serve" in sql:
            known[f"{speaker}_url"] = rows[0][0]
        if shown:
            assert as_shown(rows) == shown
            checked += len(rows)
    assert checked == text.count("-- => ")
    if path.stem in PLAIN:
        check, sql = PLAIN[path.stem]
        check(rows, in_one_database(text, sql))
    else:
        assert checked > 0


def in_one_database(text, sql):
    """The rows of `sql` in a database that has both sides' tables."""
    with duckdb.connect() as both:
        for _, statement, _ in STEP.findall(text):
            if statement.startswith("CREATE TABLE") and "psi." not in statement:
                both.execute(statement)
        return both.execute(sql).fetchall()


def sent(party, table):
    rows = ", ".join(f"({literal(id)})" for (id,) in party.sql(f"SELECT id FROM {table}"))
    return f"(VALUES {rows}) AS sent (id)"


def as_shown(rows):
    return "".join("\n-- => " + " | ".join(map(render, row)) for row in rows)
