"""Each grant's own shared columns, and mutual results."""

import json

import pyarrow as pa
import pytest

from tests.harness import Pair, fails
from tests.harness.exchange import put, result, send_filter, send_request, send_response
from tests.harness.party import call_sql
from tests.harness.waiting import until

SOURCE = "SELECT email, 'tier' || n % 3 AS tier, 'owner' || n AS owner FROM customers"
AGREED = {"mutual": True, "max_publisher_keys": 1000}


@pytest.fixture
def sharing(published):
    published.publish(SOURCE, replace=True, share="tier, owner", verifiable=True)
    return published


def shared(pair, **options):
    sql = call_sql("match", "bigco.customers", "leads", key="email", id="n", **options)
    return {int(n): json.loads(row or "{}") for n, _, _, row, _ in pair.querier.sql(sql)}


def entries(pair):
    blobs = pair.publisher.sql(call_sql("export", "customers", partner="acme"))
    tables = (pa.ipc.open_stream(blob).read_all() for part, blob in blobs if "cells" in part)
    return b"".join(table["payload"][0].as_py() for table in tables)


@pytest.mark.parametrize("protocol", ["oprf", "vole"])
def test_a_partner_gets_only_the_columns_of_its_grant(published, protocol):
    pair, publisher = published, published.publisher
    pair.publish(SOURCE, replace=True, share="tier", protocol=protocol)
    options = {"key": "email", "kind": "email", "protocol": protocol, "replace": True}
    publisher.call("publish", "customers", SOURCE, share="tier, owner", **options)
    assert shared(pair) == {n: {"tier": f"tier{n % 3}"} for n in range(900, 1000)}
    assert pair.querier.call("offers", "bigco")["share"] == "tier"

    assert publisher.call("grant", "customers", "acme", share="OWNER")["share"] == "owner"
    publisher.call("refresh", "customers")
    assert publisher.call("grant", "customers", "acme", max_keys=10**6)["share"] == "owner"
    assert shared(pair) == {n: {"owner": f"owner{n}"} for n in range(900, 1000)}
    assert publisher.call("grant", "customers", "acme", share="")["share"] is None
    assert shared(pair) == {n: {} for n in range(900, 1000)}
    with fails("call", 'shares no column "email"; it shares tier, owner'):
        publisher.call("grant", "customers", "acme", share="email")


def test_a_hidden_column_changes_no_entry(sharing):
    pair = sharing
    pair.publisher.call("grant", "customers", "acme", share="tier")
    before = entries(pair)
    changed = pair.publisher.call("refresh", "customers", SOURCE.replace("'owner'", "'other'"))
    assert changed["changed"] == 1000
    assert entries(pair) == before

    pair.publisher.call("refresh", "customers", SOURCE.replace("n % 3", "greatest(n % 3, n - 996)"))
    size = len(before) // 1000
    old, new = (
        {it[at : at + size] for at in range(0, len(it), size)} for it in (before, entries(pair))
    )
    # Of the keys 997, 998 and 999, only the last has another tier.
    assert len(old - new) == len(new - old) == 1


def test_one_long_record_adds_only_its_own_cells(duckdb_pair):
    pair = duckdb_pair
    options = {"share": "owner", "on_duplicate": "all", "max_share_bytes": 9999, "replace": True}
    pair.publish(SOURCE, **options)
    small = len(entries(pair))
    parent = "SELECT 'user950@example.com', 'tier', 'branch' || n FROM range(200) t(n)"
    pair.publish(f"{SOURCE} UNION ALL {parent}", **options)
    assert len(entries(pair)) < 1.25 * small
    assert len(pair.querier.sql(call_sql("match", "bigco.customers", "leads", key="email"))) == 300


def test_a_revoked_partner_reads_nothing_in_a_later_export(sharing, start):
    pair, publisher = sharing, sharing.publisher
    with fails("call", "pass partner"):
        publisher.sql(call_sql("export", "customers"))
    send_filter(pair, partner="acme")
    send_request(pair)
    send_response(pair)
    assert len(result(pair, function="match")) == 100

    publisher.call("add_partner", "other", start("other").identity)
    publisher.call("grant", "customers", "other", max_keys=1)
    publisher.call("revoke", "customers", "acme")
    publisher.call("refresh", "customers", SOURCE.replace("'owner'", "'secret'"))
    with fails("policy", "no grant"):
        publisher.sql(call_sql("export", "customers", partner="acme"))
    publisher.call("grant", "customers", "acme", max_keys=1)
    for partner in "other", "acme":
        send_filter(pair, partner=partner)
        with fails("network", "for other shared columns"):
            result(pair, function="match")


def test_losing_an_identity_changes_the_secret(duckdb_pair):
    pair, lost = duckdb_pair, "sha256:" + "ab" * 32
    pair.publish(SOURCE, replace=True, share="tier")
    before = entries(pair)
    pair.publisher.call("add_partner", "acme", f"{pair.querier.identity}, {lost}")
    assert entries(pair) == before
    pair.publisher.call("add_partner", "acme", pair.querier.identity)
    after = entries(pair)
    assert before[:16] not in after
    assert len(after) == len(before)
    assert len(shared(pair)) == 100


def test_both_sides_see_a_mutual_result(sharing):
    pair, publisher = sharing, sharing.publisher
    matched = call_sql("matched", "customers", "acme", "customers", id="n")
    with fails("policy", "is not mutual"):
        shared(pair, **AGREED)
    assert publisher.call("grant", "customers", "acme", mutual=True)["mutual"]
    assert pair.querier.call("offers", "bigco")["mutual"]
    for options, cause, message in [
        ({}, "policy", "is mutual.*it now has 1000"),
        ({"mutual": True}, "call", "needs max_publisher_keys"),
        ({"share": "n"}, "call", "need mutual := true"),
        ({**AGREED, "max_publisher_keys": 999}, "policy", "could test 1000 keys"),
    ]:
        with fails(cause, message):
            shared(pair, **options)
    with fails("policy", "is mutual"):
        pair.count()
    with fails("call", "has sent no report"):
        publisher.sql(matched)
    assert publisher.value("SELECT keys_spent FROM psi.grants") == 0

    assert len(shared(pair, share="n", **AGREED)) == 100
    rows = publisher.sql(f"SELECT id::int, (shared->>'n')::int FROM ({matched}) m ORDER BY 1")
    assert rows == [(n, n) for n in range(900, 1000)]

    pair.querier.sql("UPDATE leads SET email = 'user7@example.com' WHERE n = 900")
    join = pair.join_sql()[:-1] + ", mutual := true, max_publisher_keys := 1000)"
    assert len(pair.querier.sql(join)) == 100
    new = f"SELECT id, shared FROM ({matched}) m WHERE first_matched_at = reported_at"
    assert publisher.sql(new) == [("7", None)]
    assert len(publisher.sql(matched)) == 100

    with fails("call", "is mutual, which needs verifiable"):
        publisher.call("publish", "customers", "customers", key="email", kind="email", replace=True)
    publisher.call("drop_partner", "acme")
    assert not list(publisher.home.glob("reports/*"))


def test_an_agreement_to_report_does_not_pass_to_another_kind(sharing):
    pair, publisher, querier = sharing, sharing.publisher, sharing.querier
    publisher.call("grant", "customers", "acme", mutual=True)
    assert len(shared(pair, share="n", **AGREED)) == 100
    spent = publisher.value("SELECT keys_spent FROM psi.grants")

    domains = {"key": "site", "kind": "domain", "verifiable": True, "max_removed": 1}
    publisher.call("publish", "customers", "SELECT 'example.com' AS site", replace=True, **domains)
    changed = "now has kind 'domain', and you agreed to report under kind 'email'"
    with fails("policy", changed):
        shared(pair, share="n", **AGREED)
    send_filter(pair, partner="acme")
    with fails("policy", changed):
        querier.sql(call_sql("request", "bigco.customers", "leads", key="email", **AGREED))
    assert publisher.value("SELECT keys_spent FROM psi.grants") == spent

    querier.call("purge", "bigco.customers")
    assert len(shared(pair, **AGREED)) == querier.value("SELECT count(*) FROM leads")


@pytest.mark.parametrize("call", [("drop_partner", "bigco"), ("purge", "bigco.customers")])
def test_a_query_that_outlasts_its_erasure_keeps_and_reports_nothing(postgres_pair, call):
    pair, publisher, querier = postgres_pair, postgres_pair.publisher, postgres_pair.querier
    pair.publish("customers", replace=True, verifiable=True)
    publisher.call("grant", "customers", "acme", mutual=True)
    querier.sql("SELECT pg_advisory_lock(7)")
    held_up = "SELECT email FROM leads, pg_advisory_xact_lock(7)"
    match = call_sql("match", "bigco.customers", held_up, key="email", remember=True, **AGREED)
    query = querier.submit(match, session="nightly")
    until(lambda: querier.sql("SELECT FROM psi.progress WHERE stage = 'reading'"))

    querier.call(*call)
    querier.sql("SELECT pg_advisory_unlock(7)")
    with fails("policy", "so its matches were not reported"):
        query.result()
    assert not list(querier.home.glob("kept/*"))
    with fails("call", "has sent no report"):
        publisher.sql(call_sql("matched", "customers", "acme", "customers"))


def test_mutual_needs_proofs(duckdb_pair):
    with fails("call", "mutual needs .* verifiable"):
        duckdb_pair.publisher.call("grant", "customers", "acme", mutual=True)


def test_a_report_travels_as_a_file(sharing):
    pair, publisher, querier = sharing, sharing.publisher, sharing.querier
    publisher.call("grant", "customers", "acme", mutual=True)
    send_filter(pair, partner="acme")
    query = {"key": "email", "max_publisher_keys": 1000}
    request = call_sql("request", "bigco.customers", "leads", mutual=True, **query)
    put(publisher, "request", querier.sql(request))
    send_response(pair)
    assert result(pair)[0][0] == 100
    report = call_sql("report", "bigco.customers", "leads", response="response", **query)
    put(publisher, "report", querier.sql(report))
    assert publisher.call("take_report", "acme", "report")["matches"] == 100
    assert len(publisher.sql(call_sql("matched", "customers", "acme", "customers"))) == 100
    publisher.call("unpublish", "customers")
    assert not [path for path in publisher.home.glob("reports/*/*") if path.stat().st_size]


def test_two_names_of_one_identity_keep_their_own_columns(start):
    pair = Pair(start("bigco"), start("acme"))
    pair.publisher.create_emails("customers", range(10))
    pair.querier.create_emails("leads", range(9, 12))
    pair.publish(SOURCE, max_keys=3, share="tier, owner")
    pair.publisher.call("add_partner", "alias", pair.querier.identity)
    pair.publisher.call("grant", "customers", "alias", max_keys=100, share="tier")
    assert shared(pair) == {9: {"tier": "tier0"}}


def test_of_two_names_the_one_whose_budget_covers_the_charge_is_used(duckdb_pair):
    pair, publisher = duckdb_pair, duckdb_pair.publisher
    keys = pair.querier.value("SELECT count(*) FROM leads")
    pair.publish("customers", replace=True, protocol="vole")
    publisher.call("grant", "customers", "acme", max_keys=keys)
    publisher.call("add_partner", "alias", pair.querier.identity)
    publisher.call("grant", "customers", "alias", max_keys=100 * keys)
    assert len(shared(pair)) == 100
