"""Files that one engine's recipe writes and the other's reads, and sources that change."""

import itertools

import pytest

from tests.harness import ENGINES, Pair, fails
from tests.harness.exchange import load, result, send_filter, send_request, send_response, write
from tests.harness.party import call_sql


@pytest.mark.parametrize("names", list(itertools.permutations(ENGINES)), ids="-".join)
def test_the_recipes_cross_engines(names, start, tmp_path):
    bigco, acme = start("bigco", ENGINES[names[0]]), start("acme", ENGINES[names[1]])
    bigco.call("add_partner", "acme", acme.identity)
    acme.call("add_partner", "bigco", bigco.identity)
    # Enough for a line of several megabytes.
    bigco.create_emails("customers", range(30_000))
    acme.create_emails("leads", range(29_990, 30_010))
    bigco.call("publish", "customers", "customers", key="email", kind="email", share="n")
    bigco.call("grant", "customers", "acme", max_keys=50)
    export, request, response = (tmp_path / f"{name}.csv" for name in ("f", "request", "response"))

    write(bigco, call_sql("export", "customers", partner="acme"), export)
    imported = call_sql("import", "bigco", load(acme, export))
    assert acme.sql(f"SELECT share, max_keys, keys_left FROM ({imported}) i") == [("n", 50, 50)]
    write(acme, call_sql("request", "bigco.customers", "leads", key="email"), request)
    write(bigco, call_sql("respond", "acme", load(bigco, request)), response)
    match = call_sql(
        "match", "bigco.customers", "leads", key="email", response=load(acme, response)
    )
    found = acme.sql(f"SELECT (shared->>'n')::int FROM ({match}) m ORDER BY 1")
    assert found == [(n,) for n in range(29_990, 30_000)]
    assert acme.sql("SELECT max_keys, keys_left FROM psi.offers('bigco')") == [(50, 30)]

    export.write_text("part,blob\nmanifest,no blob\n")
    with fails("call", "the text that COPY writes"):
        acme.call("import", "bigco", load(acme, export))


def test_a_changed_source_gives_the_result_for_the_keys_that_were_asked(published):
    pair, querier = published, published.querier
    send_filter(pair)
    send_request(pair)
    send_response(pair)
    querier.sql("DELETE FROM leads WHERE n < 910")
    querier.sql("INSERT INTO leads VALUES (1, 'user1@example.com'), (2, 'user2@example.com')")
    counted = querier.call("count", "bigco.customers", "leads", key="email", response="response")
    assert (counted["matches"], counted["keys"], counted["not_asked"]) == (90, 190, 2)
    options = {"key": "email", "id": "n", "all_rows": True, "response": "response", "run_id": "a"}
    match = call_sql("match", "bigco.customers", "leads", **options)
    for _ in range(2):
        statuses = querier.sql(f"SELECT status, count(*), min(id) FROM ({match}) m GROUP BY 1")
        assert sorted(statuses) == [
            ("matched", 90, "910"),
            ("not_asked", 2, "1"),
            ("unmatched", 100, "1000"),
        ]
    assert querier.value("SELECT count(*) FROM psi.audit WHERE details LIKE '2 of the%'") == 3
    with fails("call", "none of the keys that were asked"):
        result(pair, "SELECT 'other@example.com' AS email")


def test_a_count_by_files_is_that_of_its_request(start):
    pair = Pair(start("bigco"), start("acme"))
    pair.publisher.create_emails("customers", range(10))
    pair.querier.create_emails("leads", range(5, 15))
    pair.publish(reveal="count")
    send_filter(pair)
    send_request(pair)
    send_response(pair)
    [(matches, keys, *_, not_asked)] = result(
        pair, "FROM leads WHERE n > 8 UNION SELECT 0, 'a@b.example'"
    )
    assert (matches, keys, not_asked) == (5, 10, 1)
