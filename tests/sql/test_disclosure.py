"""No grant, replacement or race discloses more than the publisher chose."""

import re
import time

import pytest

from tests.harness import PostgresParty, SqlError, fails
from tests.harness.aggregates import aggregate_sql, series
from tests.harness.exchange import send_filter, send_request, send_response
from tests.harness.party import call_sql

PEOPLE = series("n % 2 AS a, n % 3 AS b", 300)
GROUPED = {"reveal": "aggregate", "group_by": "a"}

# What was granted, what takes its place, and the words of the refusal.
WIDER = [
    ({"reveal": "count"}, {}, "reveal := 'matches' in place of 'count'"),
    ({"reveal": "count"}, {"reveal": "aggregate"}, "reveal"),
    (GROUPED, {}, "reveal := 'matches' in place of 'aggregate'"),
    (GROUPED, {"reveal": "count"}, "reveal"),
    ({"share": "a"}, {"share": "a", "on_duplicate": "all"}, "on_duplicate"),
    (GROUPED, GROUPED | {"group_by": "b"}, "another grouping"),
    ({}, GROUPED, "another grouping"),
    (GROUPED | {"min_group": 100}, GROUPED, "min_group := 50 in place of 100"),
    ({}, {"protocol": "dh"}, "weaker"),
    ({"protocol": "poly_dh"}, {"protocol": "spot_low"}, "weaker"),
]
NO_WIDER = [
    ({"share": "a"}, {"share": "a, b"}),
    ({}, {"reveal": "count"}),
    ({}, {"reveal": "aggregate"}),
    ({"share": "a, b"}, {"share": "b", "filter": "cuckoo", "verifiable": True}),
    (GROUPED, GROUPED | {"min_group": 60}),
    (GROUPED, {"reveal": "aggregate"}),
    ({"protocol": "spot_fast"}, {}),
    ({}, {"protocol": "oprf_gls254"}),
]


def publish_sql(name, source=PEOPLE, **options):
    return call_sql("publish", name, source, key="k", kind="exact", **options)


def grant_sql(name, partner="acme", **terms):
    return call_sql("grant", name, partner, **{"max_keys": 1000, "trust": "honest", **terms})


def join_is_refused(pair, name):
    with fails("policy", "grant|refused"):
        pair.querier.sql(call_sql("match", f"bigco.{name}", PEOPLE, key="k"))


def test_a_replacement_may_not_disclose_more_under_a_grant(pair):
    bigco = pair.publisher
    bigco.call("add_partner", "other", "sha256:" + "ab" * 32)
    for number, (old, new, words) in enumerate(WIDER):
        name = f"d{number}"
        bigco.sql(publish_sql(name, **old))
        bigco.sql(grant_sql(name))
        bigco.sql(grant_sql(name, "other", expires="2020-01-01 00:00:00+00"))
        with fails("call", f"{words}.*revoke the grants of 'acme', 'other'"):
            bigco.sql(publish_sql(name, replace=True, **new))
        bigco.call("revoke", name, "acme")
        bigco.call("revoke", name, "other")
        [replaced] = bigco.records(publish_sql(name, replace=True, **new))
        shown = replaced["version"], replaced["reveal"], replaced["share"]
        assert shown == (2, new.get("reveal", "matches"), new.get("share"))


def test_a_replacement_that_discloses_no_more_keeps_its_grants(pair):
    for number, (old, new) in enumerate(NO_WIDER):
        pair.publisher.sql(publish_sql(f"d{number}", **old))
        pair.publisher.sql(grant_sql(f"d{number}"))
        pair.publisher.sql(publish_sql(f"d{number}", replace=True, **new))
    assert len(pair.querier.sql(call_sql("offers", "bigco"))) == len(NO_WIDER)
    for function in "refresh", "rotate":
        shown = pair.publisher.call(function, "d3")
        assert (shown["reveal"], shown["share"]) == ("matches", "b")


def test_a_grant_during_a_replacement_stops_it_at_the_switch(pair):
    bigco = pair.publisher
    bigco.sql(publish_sql("d", reveal="count"))
    replacing = bigco.submit(publish_sql("d", series("1", 150_000), replace=True), "replacing")
    while not bigco.sql("SELECT 1 FROM psi.progress WHERE operation = 'publish'"):
        assert not replacing.done()
    bigco.sql(grant_sql("d"))
    with fails("call", "revoke the grants of 'acme'"):
        replacing.result()
    join_is_refused(pair, "d")


def test_a_grant_and_a_replacement_wait_for_each_others_commit(postgres_pair):
    bigco = postgres_pair.publisher
    replace, grant = publish_sql("d", replace=True), grant_sql("d")
    for first, second, words in (grant, replace, "revoke"), (replace, grant, "now discloses more"):
        bigco.sql(call_sql("unpublish", "d", if_exists=True))
        bigco.sql(publish_sql("d", reveal="count"))
        bigco.sql(f"BEGIN; {first}", "first")
        waiting = bigco.submit(second, "second")
        while not waiting.done() and not bigco.sql(
            "SELECT 1 FROM pg_stat_activity WHERE state = 'active' AND pid <> pg_backend_pid() "
            "AND query_start < now() - INTERVAL '1 second' AND query LIKE '%psi.%'"
        ):
            time.sleep(0.05)
        bigco.sql("COMMIT", "first")
        with fails("call", words):
            waiting.result()
        join_is_refused(postgres_pair, "d")


def test_a_grant_made_on_an_old_snapshot_is_void(postgres_pair):
    bigco = postgres_pair.publisher
    bigco.sql(publish_sql("d", reveal="count"))
    bigco.sql("BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE psi.datasets", "late")
    bigco.sql(publish_sql("d", replace=True))
    bigco.sql(f"{grant_sql('d')}; COMMIT", "late")
    join_is_refused(postgres_pair, "d")


def test_an_uncommitted_grant_outlives_neither_its_partner_nor_its_dataset(postgres_pair):
    bigco, identity = postgres_pair.publisher, postgres_pair.querier.identity
    bigco.sql(publish_sql("d"))
    for remove, add in [
        (call_sql("drop_partner", "acme"), call_sql("add_partner", "acme", identity)),
        (call_sql("unpublish", "d"), publish_sql("d")),
    ]:
        bigco.sql(f"BEGIN; {grant_sql('d')}", "late")
        bigco.sql(remove)
        bigco.sql(add)
        bigco.sql("COMMIT", "late")
        assert bigco.sql("SELECT * FROM psi.grants WHERE dataset = 'd'") == []
        join_is_refused(postgres_pair, "d")
        with fails("call", "a first grant needs max_keys"):
            bigco.call("grant", "d", "acme")
        bigco.call("revoke", "d", "acme")


def test_figures_are_granted_only_with_noise_or_trust(pair):
    bigco = pair.publisher
    for reveal in "count", "aggregate":
        bigco.sql(publish_sql(reveal, reveal=reveal))
        for trust in None, "none":
            with fails("call", "(?=.*epsilon := 1)(?=.*trust := 'honest')"):
                bigco.sql(grant_sql(reveal, trust=trust))
    assert bigco.sql("SELECT * FROM psi.grants") == []

    noisy = bigco.call("grant", "aggregate", "acme", max_keys=1000, epsilon=0.5)
    assert (noisy["max_epsilon"], noisy["trust"]) == (6, "none")
    for epsilon, limit in (2, 6), (0.25, 3):
        assert bigco.call("grant", "aggregate", "acme", epsilon=epsilon)["max_epsilon"] == limit
    with fails("policy", "needs max_value"):
        pair.querier.call("aggregate", "bigco.aggregate", PEOPLE, key="k", sum="k")


def test_the_statement_that_a_refused_grant_offers_keeps_its_terms(pair):
    pair.publisher.sql(publish_sql("d", reveal="aggregate"))
    terms = {"max_queries": 1, "period": "7 days", "expires": "2999-01-01 00:00:00+00"}
    with pytest.raises(SqlError) as refusal:
        pair.publisher.sql(grant_sql("d", trust=None, min_count=99, **terms))
    [granted] = pair.publisher.records(re.search(r"SELECT \* .*?\)", str(refusal.value))[0])
    shown = granted["max_queries"], granted["period"].days, granted["expires"].year
    assert (*shown, granted["min_count"], granted["epsilon"]) == (1, 7, 2999, 99, 1)


def test_a_grant_with_neither_is_refused_with_the_statement_that_mends_it(published):
    bigco = published.publisher
    bigco.call(
        "publish", "customers", "customers", key="email", kind="email", reveal="count", replace=True
    )
    send_filter(published)
    send_request(published)
    with fails("policy", "needs noise or trust"):
        send_response(published)
    with pytest.raises(SqlError) as refusal:
        published.count()
    assert bigco.sql("SELECT keys_spent, trust FROM psi.grants") == [(0, "none")]
    bigco.sql(re.search(r"SELECT \* FROM psi.grant\(.*?\)", str(refusal.value))[0])
    assert published.count() == 100


def test_the_publishers_audit_is_the_same_whoever_matches(pair):
    options = {"key": "k", "kind": "exact", "reveal": "aggregate", "group_by": "g", "min_group": 1}
    pair.publish(series("n AS g", 40), protocol="oprf", **options)
    pair.publisher.call("grant", "customers", "acme", min_count=1)
    for first in 1, 31, 101:
        pair.querier.sql(aggregate_sql(series("1 AS v", first + 19, first), sum="v"))
    rows = pair.publisher.records("SELECT * FROM psi.audit WHERE operation = 'aggregate'")
    telling = ["keys", "bytes_sent", "bytes_received", "outcome", "details"]
    assert len(rows) == 3
    assert len({tuple(row[column] for column in telling) for row in rows}) == 1
    assert rows[0]["details"] is None


def test_an_error_names_the_key_to_the_caller_and_not_to_the_log(pair):
    rows = """SELECT * FROM (VALUES ('bo@x.example', 'display', '1'),
        ('ann@x.example', 'display', '1'), ('ann@x.example', 'retarget', 'lots')) t(k, g, v)"""
    for party in pair.publisher, pair.querier:
        party.sql(f"CREATE TABLE t AS {rows}")
    in_two = "the key 'ann@x.example' is in 'display' and 'retarget'"
    for options, detail in [
        ({"reveal": "aggregate", "protocol": "oprf", "group_by": "g"}, in_two),
        ({"share": "g"}, "the key 'ann@x.example' has .*display.* and .*retarget"),
        ({"share": "g", "max_share_bytes": 11}, "the key 'ann@x.example' has .*retarget"),
    ]:
        with fails("call", detail):
            pair.publisher.sql(publish_sql("d", "t", **options))
    pair.publish("t", key="k", kind="exact", reveal="aggregate", protocol="oprf")
    for options, detail in (
        ({"group_by": "g"}, in_two),
        ({"sum": "v"}, "'ann@x.example' has 'lots'"),
    ):
        with fails("call", detail):
            pair.querier.sql(aggregate_sql("t", **options))
    with fails("call", in_two):
        pair.querier.call("profile", aggregate_sql("t", group_by="g"), key="matches", kind="exact")

    for party in pair.publisher, pair.querier:
        if isinstance(party, PostgresParty):
            log = party.log.read_text()
            assert "psi: a key is in two groups" in log
            assert "ann@x" not in log
            assert "retarget" not in log
