"""Runs each story of sql-examples, and holds it to the rows that it shows."""

import re

import pytest

from tests.harness import ROOT, DuckDbParty, PostgresParty, literal
from tests.harness.sqllogic import render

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
        rows = parties[speaker].sql(sql)
        if "psi.serve" in sql:
            known[f"{speaker}_url"] = rows[0][0]
        if shown:
            assert ["-- => " + " | ".join(map(render, row)) for row in rows] == shown.split("\n")[
                1:
            ]
            checked += len(rows)
    assert checked == text.count("-- => ") > 0
