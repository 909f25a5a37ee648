"""The extension as a guest of DuckDB: releases, settings and kinds of database."""

import socket
import ssl
import stat
import struct
from contextlib import suppress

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


def test_a_client_that_hangs_up_in_the_handshake_raises_no_signal(start):
    pair = Pair(start("bigco"), start("acme"))
    sent = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.wrap_bio(ssl.MemoryBIO(), sent, server_hostname="psi").do_handshake()
    hello = sent.read()
    for _ in range(20):
        with socket.create_connection(("127.0.0.1", pair.port)) as client:
            client.sendall(hello)
            client.shutdown(socket.SHUT_WR)
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    assert pair.querier.sql("FROM psi.offers('bigco')") == []


def test_a_result_past_duckdbs_memory_limit_is_an_error(duckdb_pair):
    querier, keys = duckdb_pair.querier, "SELECT i::text AS k FROM range(8000) r(i)"
    wide = f"SELECT k, repeat('x', 200) AS t FROM ({keys})"
    duckdb_pair.publish(wide, "wide", key="k", kind="exact", share="t")
    match = f"SELECT count(shared) FROM psi.match('bigco.wide', '{keys}', key := 'k')"
    querier.sql("SET threads = 1")
    # Enough to start the job, and too little for a page of its rows.
    querier.sql("SET memory_limit = '3MB'")
    with pytest.raises(SqlError, match="Out of Memory"):
        querier.sql(match)
    querier.sql("SET memory_limit = '1GB'")
    assert querier.value(match) == 8000
