"""The real openmined.psi package against us, in both roles."""

import pytest

from tests.harness import ENGINES, fails
from tests.harness.exchange import carry, put
from tests.harness.openmined_party import emails, package
from tests.harness.party import call_sql

SHAPES = {"golomb": "GCS", "bloom": "BLOOM_FILTER", "raw": "RAW"}
OURS = {"key": "email", "protocol": "openmined"}


@pytest.fixture(params=ENGINES)
def party(request, start):
    party = start("ours", ENGINES[request.param])
    party.call("add_partner", "lab", "none")
    party.create_emails("people", range(1000, 1200))
    return party


def respond(party, request):
    put(party, "request", [("any name", request)])
    [(_, response)] = party.sql(call_sql("respond", "lab", "request", dataset="people"))
    return response


@pytest.mark.parametrize("reveal", ["matches", "count"])
def test_its_client_queries_us(party, reveal):
    client, asked = package(reveal), emails([5, 1199, 1061, 2000, 1000])
    request = client("request", items=asked)
    for spent, kind in enumerate(SHAPES, 1):
        options = {
            "kind": "email",
            "reveal": reveal,
            "filter": kind,
            "max_query_keys": 10,
            "replace": True,
        }
        party.call("publish", "people", "people", **OURS, **options)
        party.call("grant", "people", "lab", max_keys=100, trust="honest")
        [(_, setup)] = party.sql(call_sql("export", "people"))
        response = respond(party, request)
        found = client("find", setup=setup, response=response)
        assert (sorted(found) == [1, 2, 4]) if reveal == "matches" else (found == 3)
        # A repeat is free, but not under a new key.
        assert respond(party, request) == response
        assert party.value("SELECT keys_spent FROM psi.grants") == 5 * spent

    party.call("refresh", "people", "SELECT * FROM people WHERE n > 1000")
    [(_, setup)] = party.sql(call_sql("export", "people"))
    found = client("find", setup=setup, response=response)
    assert (sorted(found) == [1, 2]) if reveal == "matches" else (found == 2)


@pytest.mark.parametrize("reveal", ["matches", "count"])
def test_we_query_its_server(party, reveal):
    server = package(reveal)
    party.sql("INSERT INTO people VALUES (1, ' USER1061@example.com'), (2, NULL)")
    ask = call_sql(
        "request", "lab.theirs", "people", pad_to=5000 if reveal == "count" else None, **OURS
    )
    for version, shape in enumerate(SHAPES.values(), 1):
        setup = server(
            "setup", shape=shape, fpr=1e-6, query_keys=5000, items=emails(range(900, 1100))
        )
        put(party, "setup", [("setup", setup)])
        options = {"kind": "email", "reveal": reveal} if version == 1 else {}
        imported = party.call("import", "lab", "setup", dataset="theirs", **options)
        assert (imported["version"], imported["keys"]) == (
            version,
            None if "BLOOM" in shape else 200,
        )
        [(_, request)] = party.sql(ask)
        assert party.sql(ask) == [("request", request)]
        put(party, "response", [("response", server("respond", request=request))])
        counted = party.call("count", "lab.theirs", "people", response="response", **OURS)
        assert (counted["matches"], counted["keys"], counted["skipped"]) == (100, 200, 1)

    match = call_sql("match", "lab.theirs", "people", id="n", response="response", **OURS)
    if reveal == "matches":
        assert sorted(int(row[0]) for row in party.sql(match)) == [1, *range(1000, 1100)]
    else:
        with fails("policy", "reveals only a count"):
            party.sql(match)
        party.call("import", "lab", "setup", dataset="theirs", reveal="matches")
        with fails("call", "answers no request"):
            party.sql(match)
    party.sql("UPDATE people SET email = 'new@example.com' WHERE n = 1100")
    with fails("call", "answers no request made of this source"):
        party.call("count", "lab.theirs", "people", response="response", **OURS)


def test_grants_and_bad_requests(party):
    party.call("publish", "people", "people", kind="exact", max_query_keys=4, **OURS)
    request = package("matches")("request", items=emails(range(3)))
    with fails("policy", "no grant"):
        respond(party, request)
    party.call("grant", "people", "lab", max_keys=2)
    for cause, problem, bad in [
        ("policy", "max_keys", request),
        ("policy", "reveal_intersection = true", request[2:]),
        ("policy", "max_query_keys := 4", request + request[2:]),
        ("peer", "not a Request", request[:-1]),
        ("peer", "not a Request", b"email\nuser@example.com\n"),
    ]:
        with fails(cause, problem):
            respond(party, bad)
    assert party.value("SELECT keys_spent FROM psi.grants") == 0
    with fails("peer", "invalid point"):
        respond(party, request[:4] + b"\0" * 33)
    with fails("peer", "needs dataset :="):
        party.sql(call_sql("respond", "lab", "request"))
    audit = "SELECT count(*) FROM psi.audit WHERE outcome <> 'ok' AND dataset = 'people'"
    assert party.value(audit) == 7
    with fails("peer", "not a ServerSetup"):
        party.call("import", "lab", "request", dataset="theirs")


def test_what_publish_refuses(party):
    for problem, options in [
        ("needs max_query_keys", {"max_query_keys": None}),
        ("cannot meet fpr", {"max_query_keys": 100_000, "fpr": 1e-12}),
        ("takes filter", {"filter": "cuckoo"}),
        ("cannot share", {"share": "n"}),
        ("a key of one column", {"key": "email, n", "kind": "email, exact"}),
        ("needs protocol 'oprf'", {"reveal": "aggregate"}),
        ("max_query_keys needs protocol", {"protocol": "oprf"}),
    ]:
        with fails("call", problem):
            party.call(
                "publish",
                "d",
                "people",
                **{**OURS, "kind": "email", "max_query_keys": 9, **options},
            )
    with fails("call", "can only match as kind 'exact'"):
        party.call(
            "publish", "d", "SELECT repeat('ab', 32) AS email", kind="email", filter="raw", **OURS
        )
    assert party.sql("SELECT * FROM psi.datasets") == []


@pytest.mark.parametrize("reveal", ["matches", "count"])
def test_between_two_of_ours(published, reveal):
    pair = published
    pair.publish(protocol="openmined", reveal=reveal, max_query_keys=200, replace=True)
    assert pair.count(protocol="openmined") == 100
    carry(pair.publisher, call_sql("export", "customers"), pair.querier, "f")
    pair.querier.call("import", "bigco", "f", dataset="customers", reveal=reveal)
    carry(
        pair.querier, call_sql("request", "bigco.customers", "leads", **OURS), pair.publisher, "q"
    )
    carry(pair.publisher, call_sql("respond", "acme", "q", dataset="customers"), pair.querier, "r")
    assert pair.count(protocol="openmined", response="r") == 100
    pair.querier.create_emails("many", range(201))
    with fails("policy", "max_query_keys := 200"):
        pair.count("many", protocol="openmined")


def test_a_set_up_does_not_replace_a_signed_import(published):
    pair = published
    carry(pair.publisher, call_sql("export", "customers"), pair.querier, "signed")
    pair.querier.call("import", "bigco", "signed")
    pair.publish(protocol="openmined", filter="raw", replace=True)
    carry(pair.publisher, call_sql("export", "customers"), pair.querier, "setup")
    with fails("call", "imported with a signature"):
        pair.querier.call("import", "bigco", "setup", dataset="customers")
