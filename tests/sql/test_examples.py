"""Runs each story of sql-examples, and holds it to the rows that it shows."""

import re

import duckdb
import pytest

from tests.harness import ROOT, DuckDbParty, PostgresParty, literal
from tests.harness.party import render

ENGINES = {"DuckDB": DuckDbParty, "PostgreSQL": PostgresParty}
STEP = re.compile(r"^-- @(\w+).*$|^((?!--)\S[\s\S]*?;)$((?:\n-- => .*)*)", re.M)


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
    assert checked == text.count("-- => ") > 0


def test_the_conversion_report_is_that_of_plain_sql():
    """Last touch, order by order, in one database that has both sides' tables."""
    text, plain = (
        (ROOT / "sql-examples" / "conversion-measurement.sql").read_text(),
        duckdb.connect(),
    )
    steps = STEP.findall(text)
    for _, sql, _ in steps:
        if sql.startswith("CREATE TABLE") and "psi." not in sql:
            plain.execute(sql)
    report = plain.execute("""
        SELECT campaign, count(*) - count(amount), sum(price - coalesce(amount, 0)),
            count(DISTINCT (email, bought_at::date)) < 50
        FROM (SELECT *, (
            SELECT arg_max(campaign, seen_at) FROM impressions i
            WHERE i.email = o.email AND bought_at::date - seen_at::date BETWEEN 1 AND 7
        ) AS campaign FROM orders o)
        LEFT JOIN refunds USING (order_id) WHERE campaign IS NOT NULL GROUP BY ALL ORDER BY ALL
    """).fetchall()
    released = [(row[0], None, None, True) if row[3] else row for row in report]
    assert as_shown(released) == steps[-1][2]


def sent(party, table):
    rows = ", ".join(f"({literal(id)})" for (id,) in party.sql(f"SELECT id FROM {table}"))
    return f"(VALUES {rows}) AS sent (id)"


def as_shown(rows):
    return "".join("\n-- => " + " | ".join(map(render, row)) for row in rows)
