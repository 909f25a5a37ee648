"""The extension as a guest of DuckDB: releases, settings and kinds of database."""

import stat

import pytest

from tests.harness import ROOT, Pair, SqlError, fails

OLDEST_DUCKDB = ROOT / "build" / "venv-oldest-duckdb" / "bin" / "python"


@pytest.mark.parametrize("old", ["bigco", "acme"])
def test_the_same_binary_works_in_the_oldest_duckdb(start, old):
    options = {old: {"python": OLDEST_DUCKDB}}
    parties = {name: start(name, **options.get(name, {})) for name in ("bigco", "acme")}
    assert parties[old].value("SELECT version()") == "v1.5.6"
    pair = Pair(*parties.values())
    pair.publisher.create_emails("customers", range(5000))
    pair.querier.create_emails("leads", range(2000, 8000))
    pair.publish()

    assert pair.join() == pair.querier.sql("FROM leads WHERE n < 5000 ORDER BY n")
    assert pair.count() == 3000
    match = "SELECT count(*) FROM psi.match('bigco.customers', 'leads', key := 'email')"
    assert pair.querier.value(match) == 3000
    with fails("policy", "grant"):
        pair.count(dataset="other")


def test_an_in_memory_database_needs_a_home(start, tmp_path):
    party = start("memory", in_memory=True)
    with fails("call", "psi_home"):
        party.call("identity")
    party.configure("home", tmp_path / "a home")
    identity = party.identity

    other = start("other", in_memory=True)
    other.configure("home", tmp_path / "a home")
    assert other.identity == identity


def test_a_read_only_database_can_query(duckdb_pair):
    querier = duckdb_pair.querier
    querier.close()
    querier.read_only = True
    querier.open()
    assert duckdb_pair.count() == 100


def test_no_file_is_touched_without_external_access(start):
    party = start("locked")
    party.sql("SET enable_external_access = false")
    with pytest.raises(SqlError, match="enable_external_access"):
        party.call("identity")
    assert not party.home.exists()


def test_the_master_key_is_private_and_may_live_elsewhere(start, tmp_path):
    party = start("bigco")
    party.configure("master_key_file", tmp_path / "master.key")
    party.call("identity")
    assert stat.S_IMODE((tmp_path / "master.key").stat().st_mode) == 0o600
    assert not (party.home / "master.key").exists()


def test_a_lost_master_key_is_named_and_never_replaced(duckdb_pair, tmp_path):
    publisher = duckdb_pair.publisher
    key = publisher.home / "master.key"
    publisher.close()
    key.rename(tmp_path / "kept.key")
    publisher.open()
    with fails("local", "master.key"):
        publisher.call("serve", "127.0.0.1:0")
    assert not key.exists()

    (tmp_path / "kept.key").rename(key)
    duckdb_pair.serve()
    assert duckdb_pair.count() == 100


def test_every_connection_sees_the_extension(duckdb_pair):
    assert len(duckdb_pair.querier.sql(duckdb_pair.join_sql(), session="second")) == 100
