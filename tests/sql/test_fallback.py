"""`fallback := 'if_missing'`: a later alternative matches only where no earlier one can decide."""

import json

import pyarrow as pa
import pytest

from tests.harness import fails
from tests.harness.party import call_sql

KEY = {"key": "site | name"}
KINDS = {**KEY, "kind": "company_domain | company_name"}
THEIRS = """(VALUES ('delta-air.example', 'Delta', 'air'), (NULL, 'Birch GmbH', 'birch'),
    ('fir.example', 'Fir Inc', 'fir'), ('oak.example', 'Oak', 'oak'), (NULL, 'Elm', 'elm'))
    v(site, name, tier)"""
OURS = """(VALUES ('rival', 'delta-taps.example', 'Delta'), ('they lack', 'birch.example', 'Birch'),
    ('we lack', 'bo@gmail.com', 'Fir'), ('renamed', 'oak.example', 'Acorn'),
    ('both lack', NULL, 'Elm')) v(id, site, name)"""
MATCHES = [
    ("both lack", "name", "elm"),
    ("renamed", "site", "oak"),
    ("they lack", "name", "birch"),
    ("we lack", "name", "fir"),
]


@pytest.fixture
def companies(pair):
    pair.publisher.sql(f"CREATE TABLE theirs AS SELECT * FROM {THEIRS}")
    pair.querier.sql(f"CREATE TABLE ours AS SELECT * FROM {OURS}")
    pair.publish("theirs", **KINDS, fallback="if_missing", share="tier")
    return pair


def matches(pair, **options):
    rows = pair.querier.sql(call_sql("match", "bigco.customers", "ours", id="id", **KEY, **options))
    return sorted((id_, on, json.loads(shared)["tier"]) for id_, _, on, shared, _ in rows)


def test_namesakes_with_other_domains_stay_apart(companies):
    left = companies.keys_left()
    assert matches(companies) == MATCHES
    # One key for each alternative that a row fills, as with any dataset.
    assert left - companies.keys_left() == 8
    counted = companies.querier.call("count", "bigco.customers", "ours", **KEY)
    assert (counted["matches"], counted["keys"]) == (4, 5)
    assert companies.querier.call("offers", "bigco")["fallback"] == "if_missing"

    companies.publisher.sql("UPDATE theirs SET site = NULL WHERE tier = 'air'")
    for function in "refresh", "rotate":
        companies.publisher.call(function, "customers")
        assert matches(companies) == sorted([*MATCHES, ("rival", "name", "air")])


def test_by_files(companies):
    publisher, querier = companies.publisher, companies.querier

    def carry(sender, sql, receiver, table):
        blob = "unhex('{}')" if receiver.engine == "duckdb" else "decode('{}', 'hex')"
        rows = [f"('{part}', {blob.format(bytes(data).hex())})" for part, data in sender.sql(sql)]
        values = ", ".join(rows)
        receiver.sql(f'CREATE TABLE {table} AS SELECT * FROM (VALUES {values}) v(part, "blob")')

    carry(publisher, call_sql("export", "customers", partner="acme"), querier, "exported")
    querier.call("import", "bigco", "exported")
    carry(querier, call_sql("request", "bigco.customers", "ours", **KEY), publisher, "asked")
    carry(publisher, call_sql("respond", "acme", "asked"), querier, "answered")
    assert matches(companies, response="answered") == MATCHES


def test_only_such_a_dataset_has_the_parameter_that_earlier_queriers_refuse(companies):
    def parameters(name, partner=None):
        blob = dict(companies.publisher.sql(call_sql("export", name, partner=partner)))[
            "filter-00000"
        ]
        return json.loads(pa.ipc.open_stream(blob).schema.metadata[b"parameters"])

    companies.publisher.call("publish", "usual", "theirs", **KINDS)
    assert parameters("customers", "acme")["fallback"] == "if_missing"
    assert "fallback" not in parameters("usual")


def test_a_grant_keeps_it_from_becoming_always(companies):
    publisher = companies.publisher
    with fails("call", "would disclose more.*fallback := 'always'"):
        publisher.call("publish", "customers", "theirs", **KINDS, share="tier", replace=True)
    publisher.call("revoke", "customers", "acme")
    companies.publish("theirs", **KINDS, share="tier", replace=True)
    assert ("rival", "name", "air") in matches(companies)


def test_slips(companies):
    publish = companies.publisher.call
    with fails("call", "always.*if_missing"):
        publish("publish", "other", "theirs", **KINDS, fallback="never")
    with fails("call", "needs a key of 2 to 6 alternatives"):
        publish("publish", "other", "theirs", key="name", kind="name", fallback="if_missing")
