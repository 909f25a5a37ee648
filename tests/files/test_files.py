"""Partners who only trade files."""

import csv
import json

import pytest

from tests.harness import fails
from tests.harness.exchange import put, result, send_filter, send_request, send_response
from tests.harness.party import call_sql


def spent(pair):
    return pair.publisher.value("SELECT keys_spent FROM psi.grants")


@pytest.fixture
def offline(published):
    published.publisher.call("stop")
    return published


def test_every_query_function_and_a_free_repeat(offline):
    offline.publish(share="n", replace=True)
    offline.publisher.call("grant", "customers", "acme", max_keys=200)
    send_filter(offline, partner="acme")
    send_request(offline)
    offline.querier.close()
    offline.querier.open()
    for _ in range(2):
        send_response(offline)
        assert spent(offline) == 200
    assert result(offline)[0][:4] == (100, 200, 0, 2)
    shared = [json.loads(row[3])["n"] for row in result(offline, function="match")]
    assert sorted(shared) == list(range(900, 1000))
    join = offline.join_sql().replace("'email'", "'email', response := 'response'")
    assert offline.querier.sql(join) == offline.querier.sql("SELECT * FROM leads WHERE n < 1000")

    ids = "SELECT DISTINCT query_id FROM psi.audit WHERE keys = 200"
    assert offline.publisher.sql(ids) == offline.querier.sql(ids) != []
    assert result(offline, "SELECT * FROM leads WHERE n <> 905")[0][:2] == (99, 199)
    send_request(offline)
    with fails("policy", "budget"):
        send_response(offline)
    offline.querier.call("purge", "bigco.customers")
    with fails("call", "no request"):
        result(offline)


@pytest.mark.parametrize("last", [0, 9000])
def test_a_count_dataset_with_no_key_or_several_blobs(offline, last):
    offline.publish(reveal="count", replace=True)
    offline.querier.create_emails("many", range(1, last + 1))
    send_filter(offline)
    send_request(offline, "many")
    send_response(offline)
    assert result(offline, "many")[0][:4] == (min(last, 999), last, 0, 2)
    with fails("policy", "psi.count"):
        result(offline, "many", "match")


def test_a_rolled_back_response_is_still_charged(offline):
    send_filter(offline)
    send_request(offline)
    offline.publisher.sql("BEGIN")
    send_response(offline)
    offline.publisher.sql("ROLLBACK")
    assert spent(offline) == 200
    assert offline.publisher.sql("SELECT operation, keys FROM psi.audit WHERE keys > 0") == [
        ("respond", 200)
    ]


def test_changes_since_a_version(offline):
    publisher, querier = offline.publisher, offline.querier
    first = send_filter(offline)
    for last in 995, 990, 985:
        publisher.sql(f"DELETE FROM customers WHERE n >= {last}")
        publisher.call("refresh", "customers")
    with fails("peer", "another version"):
        send_filter(offline, since=2)
    changes = send_filter(offline, since=1)
    assert len(changes[1][1]) < len(first[1][1]) / 3
    assert querier.call("import", "bigco", "f")["version"] == 4
    assert [part for part, _ in send_filter(offline, since=4)] == ["manifest"]
    put(querier, "f", first)
    with fails("call", "older"):
        querier.call("import", "bigco", "f")

    send_request(offline)
    send_response(offline)
    assert result(offline)[0][:4] == (85, 200, 0, 4)
    publisher.call("rotate", "customers")
    with fails("call", "another version"):
        send_response(offline)
    send_filter(offline, since=4)
    with fails("call", "another version"):
        result(offline)


def test_bad_blobs_are_refused_with_their_cause(offline):
    publisher, querier = offline.publisher, offline.querier
    querier.create_emails("many", range(5000))
    stale = publisher.sql(call_sql("export", "customers"))
    publisher.call("rotate", "customers")
    for party in publisher, querier:
        party.call("add_partner", "other", "sha256:" + "0" * 64)

    def refuse(party, table, blobs, use, foreign):
        first, (name, blob) = blobs
        flipped = blob[:900] + bytes([blob[900] ^ 1]) + blob[901:]
        for changed, partner, cause, message in [
            ([first, (name, flipped)], None, "peer", "altered"),
            ([first, (name, blob[:-9])], None, "peer", "truncated"),
            ([first], None, "call", f"{name} is missing"),
            ([(name, blob)], None, "call", "is missing"),
            ([], None, "call", "is missing"),
            ([*blobs, (name, blob)], None, "call", f"{name} is duplicated"),
            ([first, foreign], None, "call", "another version|several"),
            (blobs, "other", "peer", "not this partner's identity"),
        ]:
            put(party, table, changed)
            with fails(cause, message):
                use(partner)
        put(party, table, blobs)

    def count(partner):
        remote = f"{partner or 'bigco'}.customers"
        return querier.call("count", remote, "many", key="email", response="response")

    blobs = publisher.sql(call_sql("export", "customers"))
    refuse(querier, "f", blobs, lambda p: querier.call("import", p or "bigco", "f"), stale[1])
    send_filter(offline)
    other_request, other_response = send_request(offline, "many"), send_response(offline)
    blobs = send_request(offline, "many")
    respond = lambda p: publisher.sql(call_sql("respond", p or "acme", "request"))  # noqa: E731
    refuse(publisher, "request", blobs, respond, other_request[1])
    assert spent(offline) == 5000
    refuse(querier, "response", send_response(offline), count, other_response[1])
    assert count(None)["matches"] == 1000


def test_parquet_files_between_two_duckdbs(duckdb_pair, tmp_path):
    publisher, querier = duckdb_pair.publisher, duckdb_pair.querier
    f, request, response = (tmp_path / f"{name}.parquet" for name in ("f", "request", "response"))
    publisher.sql(f"COPY (FROM psi.export('customers')) TO '{f}'")
    querier.call("import", "bigco", f)
    querier.sql(
        f"COPY (FROM psi.request('bigco.customers', 'leads', key := 'email')) TO '{request}'"
    )
    publisher.sql(f"COPY (FROM psi.respond('acme', '{request}')) TO '{response}'")
    row = querier.call("count", "bigco.customers", "leads", key="email", response=response)
    assert row["matches"] == 100


def test_psql_copy_between_two_postgres_clusters(postgres_pair, tmp_path):
    publisher, querier, file = postgres_pair.publisher, postgres_pair.querier, tmp_path / "b.csv"

    def copy(sender, sql, receiver, table):
        sender.client("psql", "-qc", f"\\copy ({sql}) TO '{file}' csv header")
        assert next(csv.reader(file.read_text().splitlines())) == ["part", "blob"]
        put(receiver, table, [])
        receiver.load_csv(table, file)

    copy(publisher, call_sql("export", "customers"), querier, "f")
    querier.call("import", "bigco", "f")
    copy(
        querier, call_sql("request", "bigco.customers", "leads", key="email"), publisher, "request"
    )
    copy(publisher, call_sql("respond", "acme", "request"), querier, "response")
    assert result(postgres_pair)[0][0] == 100
