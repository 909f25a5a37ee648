"""The extension as a guest of DuckDB: releases, settings and kinds of database."""

import importlib
import select
import socket
import ssl
import stat
import struct
import subprocess
import sys
from contextlib import suppress

import duckdb
import pytest

from tests.harness import ROOT, Pair, SqlError, fails
from tests.harness.duckdb_party import EXTENSION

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


FORKING = """
import multiprocessing, sys, duckdb
database, extension, url = sys.argv[1:]
con = duckdb.connect(database, config={"allow_unsigned_extensions": True})
con.load_extension(extension)
con.execute("FROM psi.serve(?)", [url]).fetchall()
print(flush=True)
pools = [multiprocessing.get_context("fork").Pool(2) for _ in range(20)]
print(flush=True)
input()
con.execute("FROM psi.stop()").fetchall()
con.execute("FROM psi.serve(?)", [url]).fetchall()
print(flush=True)
input()
"""


def test_forked_children_keep_no_lock_and_no_port(duckdb_pair):
    publisher = duckdb_pair.publisher
    publisher.close()
    command = [
        sys.executable,
        "-Wignore",
        "-c",
        FORKING,
        publisher.database,
        EXTENSION,
        duckdb_pair.url,
    ]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as host:
        try:
            assert host.stdout.readline()
            # Queries take the locks while the host forks.
            while not select.select([host.stdout], [], [], 0)[0]:
                assert duckdb_pair.count() == 100
            assert host.stdout.readline()
            assert duckdb_pair.count() == 100
            host.stdin.write(b"\n")
            assert host.stdout.readline()
            assert duckdb_pair.count() == 100
        finally:
            host.communicate(b"\n\n", timeout=20)
    assert host.returncode == 0


@pytest.mark.parametrize("threads", [1, 2])
def test_a_view_with_a_run_id_is_used_more_often_than_there_are_threads(duckdb_pair, threads):
    querier = duckdb_pair.querier
    count = "psi.count('bigco.customers', 'leads', key := 'email', run_id := 'night')"
    querier.sql(f"SET threads = {threads}; CREATE VIEW overlap AS FROM {count}")
    uses = " UNION ALL ".join(["SELECT matches FROM overlap"] * 5)
    assert querier.submit(uses).result(timeout=60).rows == [(100,)] * 5
    assert duckdb_pair.keys_left() == 10_000_000 - 200


def test_no_table_is_made_in_our_catalog(start):
    with pytest.raises(SqlError, match="read-only"):
        start("org").sql("CREATE TABLE psi.results AS SELECT 1")


def test_a_schema_named_psi_is_left_working(tmp_path):
    with duckdb.connect(tmp_path / "own.duckdb", config={"allow_unsigned_extensions": True}) as con:
        con.execute("CREATE SCHEMA psi; CREATE TABLE psi.mine AS SELECT 7")
        with pytest.raises(duckdb.Error, match="has a schema named psi"):
            con.load_extension(str(EXTENSION))
        assert con.execute("FROM psi.mine").fetchall() == [(7,)]


def test_no_file_is_touched_with_local_files_disabled(start, tmp_path):
    party = start("locked", in_memory=True)
    party.configure("home", tmp_path / "home")
    party.sql("SET disabled_filesystems = 'LocalFileSystem'")
    with pytest.raises(SqlError, match="disabled"):
        party.call("identity")
    assert not (tmp_path / "home").exists()


def test_a_second_connection_cannot_change_the_firsts_identity(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "duckdb_psi" / "python")
    connect = importlib.import_module("duckdb_psi").connect
    with connect(tmp_path / "own.duckdb", home=tmp_path / "one") as first:
        identity = first.execute("FROM psi.identity()").fetchall()
        with pytest.raises(duckdb.ConnectionException, match="already open"):
            connect(tmp_path / "own.duckdb", home=tmp_path / "other")
        connect(tmp_path / "own.duckdb", home=tmp_path / "one").close()
        assert first.execute("FROM psi.identity()").fetchall() == identity
