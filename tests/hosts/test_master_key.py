"""The master key outlasts what administrators do, and a database can go on without it."""

import shutil

import pytest

from tests.harness import Pair, PostgresParty, fails
from tests.harness.party import call_sql
from tests.harness.postgres_install import initdb, install, run_program
from tests.harness.waiting import settle, until


@pytest.fixture
def cluster(start):
    config = {"wal_log_hints": "on", "wal_keep_size": "64MB"}
    return start("bigco", PostgresParty, own_files=True, config=config)


def publish(cluster, start):
    pair = Pair(cluster, start("acme"))
    cluster.create_emails("customers", range(10))
    pair.querier.create_emails("leads", range(5, 15))
    pair.publish()
    assert pair.count() == 5
    settle(cluster)
    return pair


def check_whole(pair):
    """The partner knows the old identity, the old dataset answers, and the audit has both."""
    pair.publisher.call("serve", pair.url)
    assert pair.count() == 5
    assert pair.publisher.value("SELECT count(*) FROM psi.audit WHERE operation = 'count'") == 2
    assert pair.publisher.call("verify_audit")["intact"]


def test_pg_upgrade_with_its_delete_script(cluster, start):
    pair = publish(cluster, start)
    cluster.call("rotate_master_key")
    cluster.close()
    new, programs = cluster.root / "new", install().programs
    initdb(new)
    options = ["-U", "postgres", "-b", programs, "-B", programs, "-d", cluster.data, "-D", new]
    run_program("pg_upgrade", *options, "-o", "-c fsync=off", folder=cluster.root)
    run_program(cluster.root / "delete_old_cluster.sh", folder=cluster.root)
    assert not cluster.data.exists()
    cluster.data = new
    cluster.open()
    check_whole(pair)


def test_pg_rewind_from_a_standby_that_lacks_the_key(cluster, start, tmp_path):
    standby = cluster.standby(tmp_path / "standby")
    pair = publish(cluster, start)
    standby.open()
    try:
        sent = cluster.value("SELECT pg_current_wal_lsn()::text")
        until(lambda: standby.value(f"SELECT pg_last_wal_replay_lsn() >= '{sent}'"))
        standby.sql("SELECT pg_promote()")
    finally:
        standby.close()
    cluster.sql("CREATE TABLE diverged ()")
    cluster.close()
    options = ["--no-sync", "-D", cluster.data, "--source-pgdata", standby.data]
    run_program("pg_rewind", *options, folder=cluster.root)
    assert not list(cluster.data.glob("pg_psi/keys/*"))
    cluster.open()
    check_whole(pair)


def test_a_new_container_on_the_volume_and_then_a_new_name(start):
    cluster = start("bigco", PostgresParty)
    pair = publish(cluster, start)
    cluster.sql("CREATE DATABASE other")
    cluster.close()
    shutil.rmtree(cluster.root / ".pg_psi")
    cluster.database = "other"
    cluster.open()
    cluster.sql("ALTER DATABASE org RENAME TO renamed")
    cluster.disconnect()
    cluster.database = "renamed"
    check_whole(pair)
    assert all(path.stat().st_mode & 0o777 == 0o600 for path in cluster.master_key_files())


def test_starting_again_after_a_lost_key(published):
    bigco, acme = published.publisher, published.querier
    assert published.count() == 100
    with fails("call", "works"):
        bigco.call("reset_master_key", confirm=True)
    old_identity = bigco.identity
    bigco.call("stop")
    settle(bigco)
    with bigco.master_key_at_rest() as files:
        for path in files:
            path.unlink()
    with fails("local", "reset_master_key"):
        bigco.call("serve", published.url)
    with fails("call", "confirm := true"):
        bigco.call("reset_master_key")

    identity = bigco.call("reset_master_key", confirm=True)["identity"]
    assert identity == bigco.identity != old_identity
    bigco.call("rotate", "customers")
    bigco.call("serve", published.url)
    acme.call("add_partner", "bigco", identity, replace=True)
    assert published.count() == 100
    assert bigco.value("SELECT keys_spent FROM psi.grants") == 400
    assert bigco.call("verify_audit")["intact"]
    assert bigco.value("SELECT count(*) FROM psi.audit WHERE operation = 'reset_master_key'") == 1


def test_rotation_does_not_miss_an_uncommitted_publish(postgres_pair):
    bigco = postgres_pair.publisher
    bigco.sql(
        f"BEGIN; {call_sql('publish', 'late', 'customers', key='email', kind='email')}", "open"
    )
    rotation = bigco.submit(call_sql("rotate_master_key"), "rotation")
    until(
        lambda: bigco.sql(
            "SELECT 1 FROM pg_stat_activity WHERE query LIKE '%_key()' AND state = 'active'"
        )
    )
    bigco.sql("COMMIT", "open")
    rotation.result()
    bigco.call("stop")
    settle(bigco)
    with bigco.master_key_at_rest() as files:
        for path in files:
            header, newest, _ = path.read_text().splitlines()
            path.write_text(f"{header}\n{newest}\n")
    bigco.call("serve", postgres_pair.url)
    bigco.call("grant", "late", "acme", max_keys=1000)
    assert postgres_pair.count(dataset="late") == 100
    with fails("call", "READ COMMITTED"):
        bigco.sql(f"BEGIN ISOLATION LEVEL REPEATABLE READ; {call_sql('rotate_master_key')}", "open")


@pytest.mark.parametrize("level", ["READ COMMITTED", "SERIALIZABLE"])
def test_an_identity_outlasts_its_transaction(start, level):
    party = start("org", PostgresParty)
    party.sql(f"BEGIN ISOLATION LEVEL {level}")
    identity = party.identity
    assert party.identity == identity
    party.sql("ROLLBACK")
    assert party.identity == identity
