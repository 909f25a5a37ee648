"""Both sides keep a record of each query, refusals included, with no key in it."""

import json

from tests.harness import fails
from tests.harness.waiting import until

COLUMNS = "query_id, role, partner, dataset, keys, bytes_sent, bytes_received, outcome, details"


def audit(party, role, outcome):
    """Waits for such rows: a publisher finishes its record after the querier has its answer."""
    query = f"SELECT {COLUMNS} FROM psi.audit WHERE role = '{role}' AND outcome = '{outcome}'"
    query += " AND operation IN ('join', 'match', 'count', 'query')"
    return until(lambda: party.records(query))


def test_a_query_has_one_id_on_both_sides(published):
    published.join()
    [asked] = audit(published.querier, "querier", "ok")
    [answered] = audit(published.publisher, "publisher", "ok")

    assert asked["query_id"] == answered["query_id"] is not None
    assert (asked["partner"], asked["dataset"], asked["keys"]) == ("bigco", "customers", 200)
    assert (answered["partner"], answered["dataset"], answered["keys"]) == (
        "acme",
        "customers",
        200,
    )
    for row in asked, answered:
        assert min(row["bytes_sent"], row["bytes_received"]) >= 32 * 200


def test_a_refusal_is_recorded_on_both_sides(published):
    published.publisher.call("grant", "customers", "acme", max_keys=1)
    with fails("policy", "budget"):
        published.count()
    for party, role in (published.querier, "querier"), (published.publisher, "publisher"):
        [row] = audit(party, role, "refused")
        assert "budget" in row["details"]


def test_no_key_reaches_the_audit(published):
    published.join()
    with fails("call", "top-secret"):
        published.count("SELECT 'top-secret' AS email")
    with fails("call", "top-secret"):
        published.publish("SELECT 'top-secret' AS email", "wrong")

    for party in published.publisher, published.querier:
        rows = party.sql("SELECT role, partner, dataset, operation, details FROM psi.audit")
        assert rows
        assert "top-secret" not in str(rows)
        assert "@example.com" not in str(rows)


def test_counts_in_lines_of_earlier_releases_are_not_shown(start):
    party = start("bigco")
    party.home.mkdir()
    counts = '[{"group":"ann","is_remainder":false,"matches":[1]}]'
    line = {"format_version": 1, "time": 0, "query_id": "q", "db_user": "u", "role": "publisher"}
    line |= {"operation": "aggregate", "keys": 1, "bytes_sent": 1, "bytes_received": 1}
    lines = [
        line | {"id": "a", "outcome": "ok", "details": counts},
        line | {"id": "b", "outcome": "failed", "details": f"timed out; {counts}"},
    ]
    (party.home / "audit.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert party.sql("SELECT details FROM psi.audit") == [(None,), ("timed out",)]
