"""What a scheduled job needs: one statement for every night, a status, terms and a log."""

from datetime import timedelta

import pytest

from tests.harness import ENGINES, Pair, PostgresParty, fails
from tests.harness.pair import with_tables

OPTIONS = {"key": "email", "kind": "email", "on_exists": "refresh"}


@pytest.mark.parametrize("engine", ENGINES)
def test_publish_refreshes_a_dataset_with_the_same_options(engine, start):
    party = start("bigco", ENGINES[engine])
    party.create_emails("customers", range(10))
    epochs = "SELECT details FROM psi.audit WHERE operation = 'publish'"
    for version, source in enumerate(["customers", "SELECT * FROM customers WHERE n > 0"], 1):
        row = party.call("publish", "d", source, **OPTIONS)
        assert (row["version"], row["keys"]) == (version, 11 - version)
    assert len(party.sql(epochs)) == 2
    for options, message in [
        ({"share": "n"}, "differs from this call in its share"),
        ({"kind": "exact"}, "differs from this call in its kind"),
        ({"replace": True}, "contradicts"),
        ({"on_exists": "skip"}, "on_exists"),
        ({"on_exists": "error"}, "already exists"),
    ]:
        with fails("call", message):
            party.call("publish", "d", "customers", **OPTIONS | options)
    with fails("call", "max_removed"):
        party.call("publish", "d", "SELECT * FROM customers LIMIT 1", **OPTIONS)
    replacing = OPTIONS | {"on_exists": "replace", "share": "n"}
    assert party.call("publish", "d", "customers", **replacing)["version"] == 3


@pytest.mark.parametrize("engine", ENGINES)
def test_status(engine, start):
    party = start("bigco", ENGINES[engine])
    [(version, identity, url, kernel)] = party.sql("SELECT * FROM psi.status")
    assert version.count(".") == 2
    assert (identity, url) == (None, None)
    assert kernel in ("ifma", "avx2", "neon", "portable")
    url = party.call("serve", "127.0.0.1:0")["url"]
    assert party.sql("SELECT identity, url FROM psi.status") == [(party.identity, url)]
    party.call("stop")
    assert party.value("SELECT url FROM psi.status") is None


def test_offers_show_the_terms(published):
    terms = {"max_keys": 500, "period": "7 days", "expires": "2100-01-01 00:00:00+00"}
    published.publisher.call("grant", "customers", "acme", **terms)
    shown = "SELECT max_keys, extract(epoch FROM period), expires > '2099-01-01', mutual"
    week = timedelta(days=7).total_seconds()
    assert published.querier.sql(f"{shown} FROM psi.offers('bigco')") == [(500, week, True, False)]


def test_the_server_logs_each_query_and_refusal_without_a_key(start):
    pair = with_tables(Pair(start("bigco", PostgresParty), start("acme")))
    pair.count()
    pair.publisher.call("grant", "customers", "acme", max_keys=1)
    with fails("policy", "budget"):
        pair.count()
    with fails("policy", "no grant"):
        pair.count(dataset="unknown")
    pair.publisher.call("stop")
    lines = [line for line in pair.publisher.log.read_text().splitlines() if "charged:" in line]
    assert len(lines) == 3
    assert all('"count" of dataset' in line and '"acme"' in line for line in lines)
    assert "200 keys charged: ok" in lines[0]
    assert "the budget has" in lines[1]
    assert "example.com" not in "".join(lines)
