"""The background worker, signals, and moving a database to another cluster."""

import re
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest

from tests.harness import Pair, PostgresError, PostgresParty, SqlError, fails
from tests.harness.exchange import send_filter, send_request
from tests.harness.long_work import MANY, SLOW
from tests.harness.party import call_sql
from tests.harness.postgres_install import as_server, hand_over
from tests.harness.postgres_party import WORKER
from tests.harness.waiting import until

FEW = "SELECT 'b@b.example' AS email"


def answers(pair):
    try:
        return pair.count() == 100
    except SqlError as error:
        if "cause: network" not in str(error):
            raise
        return False


@pytest.mark.parametrize("how", ["statement_timeout", "pg_cancel_backend", "pg_terminate_backend"])
def test_work_stops_within_a_second(start, how):
    party = start("org", PostgresParty, env=SLOW)
    party.call("identity")
    [(pid,)] = party.sql("SELECT pg_backend_pid()", "busy")
    if how == "statement_timeout":
        party.sql("SET statement_timeout = '3s'", "busy")
    due = time.monotonic() + 3
    statement = party.submit(call_sql("publish", "d", MANY, key="email", kind="email"), "busy")
    if how != "statement_timeout":
        until(lambda: party.sql("SELECT 1 FROM psi.progress WHERE stage = 'masking'"))
        due = time.monotonic()
        party.sql(f"SELECT {how}({pid})")
    with pytest.raises(PostgresError, match=r"canceling|terminating"):
        statement.result()
    until(lambda: not party.sql("SELECT 1 FROM psi.progress"))
    assert time.monotonic() - due < 1
    assert party.sql("SELECT * FROM psi.datasets") == []


def test_a_terminated_query_is_audited(postgres_pair):
    querier = postgres_pair.querier
    [(pid,)] = querier.sql("SELECT pg_backend_pid()", "busy")
    endless = "SELECT generate_series(1, 1000000000) || '@example.com' AS email"
    statement = querier.submit(call_sql("count", "bigco.customers", endless, key="email"), "busy")
    until(lambda: querier.sql("SELECT 1 FROM psi.progress WHERE done > 0"))
    querier.sql(f"SELECT pg_terminate_backend({pid})")
    with pytest.raises(PostgresError):
        statement.result()
    assert until(lambda: querier.sql("SELECT outcome FROM psi.audit WHERE role = 'querier'")) == [
        ("cancelled",)
    ]


@pytest.mark.parametrize("how", ["pg_terminate_backend", "pg_cancel_backend"])
def test_a_worker_that_is_ended_comes_back_on_its_port(postgres_pair, how):
    publisher = postgres_pair.publisher
    pid = publisher.value(WORKER)
    publisher.sql(f"SELECT {how}({pid})")
    until(lambda: answers(postgres_pair))
    if how == "pg_terminate_backend":
        until(lambda: publisher.sql(WORKER) not in ([], [(pid,)]) and answers(postgres_pair))
    assert publisher.call("stop")["url"] == postgres_pair.url
    until(lambda: not publisher.sql(WORKER))


def test_a_fast_shutdown_is_prompt_while_partners_are_connected(start):
    pair = Pair(start("bigco", PostgresParty, env=SLOW), start("acme"))
    pair.publish("SELECT 'a@b.example' AS email")
    query = pair.querier.submit(call_sql("count", "bigco.customers", MANY, key="email"))
    with socket.create_connection(("127.0.0.1", pair.port)):
        until(lambda: pair.publisher.sql("SELECT 1 FROM psi.progress WHERE done > 0"))
        began = time.monotonic()
        pair.publisher.close()
        assert time.monotonic() - began < 3
    with fails("network", "bigco"):
        query.result()


def reload(party, setting, value):
    party.sql(f"ALTER SYSTEM SET {setting} = '{value}'")
    party.sql("SELECT pg_reload_conf()")
    until(lambda: party.value(f"SHOW {setting}") == value)


def test_a_worker_that_waits_for_a_standby_answers_nothing_and_can_be_ended(start):
    quiet = {"log_min_messages": "error", "synchronous_standby_names": "absent"}
    pair = Pair(start("bigco", PostgresParty), start("acme"))
    publisher = pair.publisher
    pair.publish("SELECT 'a@b.example' AS email")
    reload(publisher, "synchronous_commit", "off")
    publisher.close()
    publisher.config |= quiet
    publisher.open()
    pair.serve()
    assert pair.count("SELECT 'a@b.example' AS email") == 1

    reload(publisher, "synchronous_commit", "on")
    query = pair.querier.submit(call_sql("count", "bigco.customers", FEW, key="email"))
    until(lambda: query.done() or publisher.sql(f"{WORKER} AND wait_event = 'SyncRep'"))
    publisher.close()
    with fails("network", "bigco"):
        query.result()


def test_autovacuum_hears_of_the_workers_writes(postgres_pair):
    updates = (
        "SELECT n_tup_upd FROM pg_stat_all_tables WHERE relid = 'psi_private.records'::regclass"
    )
    for _ in range(12):
        postgres_pair.count()
    until(lambda: postgres_pair.publisher.value(updates) >= 11)


def test_the_worker_has_descriptors_beyond_those_that_the_server_plans_for(start):
    party = start("org", PostgresParty)
    lower = ["prlimit", f"--pid={party.pids()[0]}", "--nofile=100:"]
    subprocess.run(lower, check=True, **as_server())
    party.call("serve", "127.0.0.1:0")
    limits = Path(f"/proc/{party.value(WORKER)}/limits").read_text()
    [(soft, hard)] = re.findall(r"open files +(\d+) +(\d+)", limits)
    assert int(soft) == int(hard) > 100


def test_a_cancelled_response_leaves_no_file(postgres_pair):
    publisher, charge_worker = postgres_pair.publisher, WORKER.replace("server", "charge worker")
    assert postgres_pair.count() == 100
    send_filter(postgres_pair)
    send_request(postgres_pair)
    mailbox = publisher.home / "server"
    until(lambda: not publisher.sql(charge_worker))
    before = set(mailbox.iterdir())
    publisher.sql(
        "BEGIN; SELECT FROM psi_private.records WHERE kind = 'spending' FOR UPDATE", "lock"
    )
    statement = publisher.submit(call_sql("respond", "acme", "request"), "busy")
    until(lambda: publisher.sql(f"{charge_worker} AND wait_event_type = 'Lock'"))
    publisher.cancel("busy")
    with pytest.raises(PostgresError, match="canceling"):
        statement.result()
    publisher.sql("COMMIT", "lock")
    until(lambda: not publisher.sql(charge_worker))
    until(lambda: set(mailbox.iterdir()) <= before)


def test_serving_from_boot(postgres_pair):
    publisher = postgres_pair.publisher
    publisher.close()
    publisher.config |= {
        "shared_preload_libraries": "pg_psi",
        "pg_psi.database": "org",
        "pg_psi.listen_address": f"127.0.0.1:{postgres_pair.port}",
        "default_transaction_isolation": "serializable",
    }
    publisher.open()
    until(lambda: answers(postgres_pair))
    assert publisher.call("serve", postgres_pair.url)["url"] == postgres_pair.url
    assert publisher.call("stop")["url"] == postgres_pair.url
    with fails("network", "bigco"):
        postgres_pair.count()


def test_each_database_is_its_own_party(postgres_pair):
    publisher = postgres_pair.publisher
    publisher.sql("CREATE DATABASE other")
    publisher.database = "other"
    publisher.sql("CREATE EXTENSION pg_psi", "other")
    assert publisher.sql("SELECT * FROM psi.identity()", "other") != [(publisher.identity,)]
    assert publisher.sql("SELECT * FROM psi.datasets", "other") == []
    publisher.sql("SELECT * FROM psi.serve('127.0.0.1:0')", "other")
    assert len(publisher.sql(WORKER)) == 2
    publisher.disconnect("other")
    publisher.sql("DROP DATABASE other WITH (FORCE)")
    assert postgres_pair.count() == 100


def test_dump_and_restore(postgres_pair, start, tmp_path):
    old, key = postgres_pair.publisher, "pg_psi/keys/org.key"
    assert postgres_pair.count() == 100
    views = ["identity()", "partners", "datasets", "grants"]
    before = [old.sql(f"SELECT * FROM psi.{view}") for view in views]
    old.client("pg_dump", "--file", tmp_path / "dump.sql")
    old.close()
    assert (old.data / key).stat().st_mode & 0o777 == 0o600
    assert (old.data / key).read_text().split()[-1] not in (tmp_path / "dump.sql").read_text()

    new = postgres_pair.publisher = start("new", PostgresParty, extension=False)
    new.client("psql", "--quiet", "--set=ON_ERROR_STOP=1", "--file", tmp_path / "dump.sql")
    with fails("local", f"{new.data / key} is missing"):
        new.call("serve", postgres_pair.url)
    shutil.copytree((old.data / key).parent, (new.data / key).parent)
    for path in (new.data / "pg_psi").glob("**/*"):
        hand_over(path)
    hand_over(new.data / "pg_psi")

    assert [new.sql(f"SELECT * FROM psi.{view}") for view in views] == before
    new.call("serve", postgres_pair.url)
    assert postgres_pair.count() == 100
    assert postgres_pair.keys_left() == 10_000_000 - 400
