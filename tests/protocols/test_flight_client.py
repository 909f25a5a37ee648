"""docs/protocol.md is enough to write a querier: tests/flight_client.py against real publishers."""

import pytest

from tests import flight_client
from tests.flight_client import BATCH_KEYS, Identity, Querier, Refused, Untrusted
from tests.harness import ENGINES


class Publisher:
    """Serves a table `customers`, numbered from 0, and knows the client as `acme`."""

    def __init__(self, party, client, customers=1000):
        self.party, self.client = party, client
        party.create_emails("customers", range(customers))
        party.call("add_partner", "acme", client.name)
        self.url = party.call("serve", "127.0.0.1:0")["url"]

    def publish(self, max_keys=100_000, **options):
        self.party.call("publish", "customers", "customers", key="email", kind="email", **options)
        self.party.call("grant", "customers", "acme", max_keys=max_keys, trust="honest")

    def connect(self, client=None, pinned=None):
        return Querier(client or self.client, self.url, pinned or self.party.identity)

    def leads(self, numbers):
        """Some addresses, and by plain SQL the number of each that is a customer."""
        self.party.create_emails("leads", numbers)
        matching = self.party.sql("SELECT email, c.n FROM leads JOIN customers c USING (email)")
        return [email for (email,) in self.party.sql("SELECT email FROM leads")], dict(matching)

    def spent(self):
        [spent] = self.party.sql("SELECT keys_spent, queries_spent FROM psi.grants")
        return spent


@pytest.fixture(params=ENGINES)
def bigco(request, start, tmp_path):
    return Publisher(start("bigco", ENGINES[request.param]), Identity(tmp_path / "acme"))


def refusal(call, *args):
    with pytest.raises(Refused) as raised:
        call(*args)
    return raised.value.code


def test_a_join_in_several_batches(bigco):
    bigco.publish()
    emails, expected = bigco.leads(range(500, 600 + BATCH_KEYS))
    with bigco.connect() as querier:
        [offer] = querier.offers()
        assert (offer["dataset"], offer["keys"], offer["keys_left"]) == ("customers", 1000, 100_000)
        found = querier.join("customers", [*emails, " User500@Example.com", "no address"])
        assert found == {*expected, " User500@Example.com"}
        assert len(expected) == 500
        assert bigco.spent() == (len(emails), 1)
        assert querier.join("customers", []) == set()


def test_a_count_in_several_batches(bigco, monkeypatch):
    monkeypatch.setattr(flight_client, "BATCH_KEYS", 64)
    bigco.publish(reveal="count")
    emails, expected = bigco.leads(range(900, 1100))
    with bigco.connect() as querier:
        assert querier.count("customers", emails) == len(expected) == 100
        assert refusal(querier.join, "customers", emails) == "not_allowed"
    assert bigco.spent() == (200, 1)


def test_shared_records(bigco):
    bigco.publish(share="n")
    emails, expected = bigco.leads(range(0, 2000, 9))
    with bigco.connect() as querier:
        found = querier.match("customers", emails)
    assert found == {email: [{"n": n}] for email, n in expected.items()}


def test_a_dataset_of_several_parts(start, tmp_path):
    bigco = Publisher(start("bigco"), Identity(tmp_path / "acme"), customers=220_000)
    bigco.publish(share="n")
    emails, expected = bigco.leads(range(0, 440_000, 2000))
    with bigco.connect() as querier:
        parts = querier.download("parts", "match", "customers", reveal="matches").payloads
        found = querier.match("customers", emails)
    assert {"filter-00001", "cells-00001"} <= parts.keys()
    assert len(parts["cells-00001"]) > 1 << 20, "a blob must come in several chunks"
    assert found == {email: [{"n": n}] for email, n in expected.items()}


def test_refusals_have_a_code_and_cost_nothing(bigco, tmp_path):
    bigco.publish(max_keys=100)
    emails, _ = bigco.leads(range(101))
    with bigco.connect() as querier:
        assert refusal(querier.join, "customers", emails) == "budget_spent"
        assert refusal(querier.join, "suppliers", emails) == "no_grant"
    with bigco.connect(client=Identity(tmp_path / "stranger")) as querier:
        assert refusal(querier.offers) == "unknown_identity"
    assert bigco.spent() == (0, 0)


def test_a_server_that_is_not_the_pinned_one_is_refused(bigco):
    bigco.publish()
    with pytest.raises(Untrusted, match=f"the server is {bigco.party.identity}"):
        bigco.connect(pinned=bigco.client.name)
    assert bigco.spent() == (0, 0)


def test_an_altered_manifest_is_refused(bigco, monkeypatch):
    bigco.publish()
    verified = flight_client.verified
    monkeypatch.setattr(flight_client, "verified", lambda blob, by: verified(b"x" + blob[1:], by))
    with bigco.connect() as querier, pytest.raises(Untrusted, match="signature does not match"):
        querier.join("customers", ["user1@example.com"])
