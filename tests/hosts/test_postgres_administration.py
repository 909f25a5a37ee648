"""Dumps, privileges, replication and other things that are done to a PostgreSQL database."""

import subprocess
import time

import pytest

from tests.harness import ROOT, Pair, PostgresError, PostgresParty, fails
from tests.harness.manual import Reader
from tests.harness.party import call_sql
from tests.harness.postgres_party import WORKER
from tests.harness.waiting import settle, until


def test_the_databases_owner_can_dump_it(start, tmp_path):
    party = start("org", PostgresParty, extension=False)
    party.sql("CREATE ROLE alice LOGIN; ALTER DATABASE org OWNER TO alice; CREATE EXTENSION pg_psi")
    party.call("add_partner", "acme", "none")
    party.client("pg_dump", "--file", tmp_path / "dump.sql", user="alice")
    assert b"acme".hex() in (tmp_path / "dump.sql").read_text()
    for forbidden in "DELETE FROM psi_private.records", "SELECT * FROM psi.identity()":
        with pytest.raises(PostgresError, match="permission denied"):
            party.sql(forbidden, "as:alice")


@pytest.mark.parametrize("version", ["", "VERSION '0.1.0'"])
def test_default_privileges_hand_out_nothing(start, version):
    party = start("org", PostgresParty, extension=False)
    party.sql('CREATE ROLE "the team"')
    if version:
        party.sql(f"CREATE EXTENSION pg_psi {version}; ALTER EXTENSION pg_psi UPDATE TO '0.2.0'")
    for objects in "FUNCTIONS", "TABLES", "SCHEMAS":
        party.sql(f'ALTER DEFAULT PRIVILEGES GRANT ALL ON {objects} TO "the team"')
    party.sql("ALTER EXTENSION pg_psi UPDATE" if version else "CREATE EXTENSION pg_psi")
    held = """
        SELECT proname FROM pg_proc, aclexplode(proacl)
        WHERE pronamespace = 'psi'::regnamespace AND grantee = '"the team"'::regrole
        UNION ALL SELECT relname FROM pg_class, aclexplode(relacl)
        WHERE grantee = '"the team"'::regrole
        UNION ALL SELECT nspname FROM pg_namespace, aclexplode(nspacl)
        WHERE grantee = '"the team"'::regrole"""
    assert party.sql(held) == []


def test_restoring_a_materialised_view_asks_no_partner(postgres_pair, start, tmp_path):
    acme, dump, listing = postgres_pair.querier, tmp_path / "dump", tmp_path / "list"
    query = call_sql("count", "bigco.customers", "public.leads", key="email")
    acme.sql(f"CREATE MATERIALIZED VIEW overlap AS {query}")
    acme.client("pg_dump", "--format=custom", "--file", dump)
    left = postgres_pair.keys_left()

    with pytest.raises(subprocess.CalledProcessError):
        acme.client("pg_restore", "--clean", "--table=overlap", dump)
    assert "a restore does not query a partner" in acme.log.read_text()

    # The manual's recipe.
    acme.client("pg_restore", "--list", "--file", listing, dump, database=False)
    steps = listing.read_text().splitlines()
    listing.write_text("\n".join(step for step in steps if "MATERIALIZED VIEW DATA" not in step))
    new = start("new", PostgresParty, extension=False)
    new.client("pg_restore", "--exit-on-error", "--use-list", listing, dump)
    assert postgres_pair.keys_left() == left
    [key, *_] = acme.master_key_files()
    new.configure("master_key_file", key)
    new.sql("REFRESH MATERIALIZED VIEW overlap")
    assert new.value("SELECT matches FROM overlap") == 100


def test_a_subscription_by_the_manuals_recipe(start, tmp_path):
    source = start("source", PostgresParty, config={"wal_level": "logical"})
    copy = start("copy", PostgresParty)
    identities = source.identity, copy.identity
    source.create_emails("orders", range(10))
    copy.create_emails("orders", range(0))
    Reader(ROOT / "docs" / "postgresql.md", source, source, tmp_path).run("Logical replication")
    connection = f"host={source.root} dbname=org user=postgres"
    copy.sql(f"CREATE SUBSCRIPTION app CONNECTION '{connection}' PUBLICATION app")
    source.call("add_partner", "acme", "none")
    source.sql("INSERT INTO orders VALUES (10, 'a@b.example')")
    until(lambda: copy.value("SELECT count(*) FROM orders") == 11)
    assert (source.identity, copy.identity) == identities
    copy.sql("DROP SUBSCRIPTION app")


def test_a_renamed_role_can_refresh(postgres_pair):
    bigco = postgres_pair.publisher
    bigco.sql("CREATE ROLE alice LOGIN; GRANT USAGE ON SCHEMA psi TO alice")
    bigco.sql(
        "GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA psi TO alice; GRANT SELECT ON customers TO alice"
    )
    bigco.sql(call_sql("publish", "hers", "customers", key="email", kind="email"), "as:alice")
    bigco.sql("ALTER ROLE alice RENAME TO alicia; CREATE ROLE alice LOGIN")
    bigco.sql("GRANT USAGE ON SCHEMA psi TO alice; GRANT EXECUTE ON FUNCTION psi.refresh TO alice")
    bigco.disconnect("as:alice")
    assert bigco.value("SELECT owner FROM psi.datasets WHERE dataset = 'hers'") == "alicia"
    with fails("call", "alicia"):
        bigco.sql(call_sql("refresh", "hers"), "as:alice")
    assert bigco.sql("SELECT keys FROM psi.refresh('hers')", "as:alicia") == [(1000,)]


def test_the_worker_ends_with_the_extension(postgres_pair):
    bigco = postgres_pair.publisher
    settle(bigco)
    bigco.sql("DROP EXTENSION pg_psi")
    until(lambda: not bigco.sql(WORKER))
    with fails("network", "bigco"):
        postgres_pair.count()


def test_the_worker_backs_off_until_its_database_is_there(start):
    config = {"shared_preload_libraries": "pg_psi", "pg_psi.database": "late"}
    party = start("org", PostgresParty, config=config | {"pg_psi.listen_address": "127.0.0.1:0"})
    failed_at = []
    for failures in 1, 2, 3:
        until(lambda n=failures: party.log.read_text().count('"late" does not exist') >= n)
        failed_at.append(time.monotonic())
    assert failed_at[2] - failed_at[1] > 3.5
    party.sql("CREATE DATABASE late")
    until(
        lambda: party.sql("SELECT pg_reload_conf()") and party.sql(f"{WORKER} AND datname = 'late'")
    )


def test_an_open_unpublish_stalls_no_other_dataset(postgres_pair):
    bigco, acme = postgres_pair.publisher, postgres_pair.querier
    postgres_pair.publish(dataset="doomed")
    assert postgres_pair.count(dataset="doomed") == 100
    bigco.sql(f"BEGIN; {call_sql('unpublish', 'doomed')}", "open")
    doomed = call_sql("count", "bigco.doomed", "leads", key="email")
    waiting = [acme.submit(doomed, f"session {n}") for n in range(4)]
    assert postgres_pair.count() == 100
    assert not any(query.done() for query in waiting)
    for query in waiting:
        with fails("network", "bigco"):
            query.result()
    bigco.sql("ROLLBACK", "open")
    assert postgres_pair.count(dataset="doomed") == 100


def test_a_refresh_writes_in_proportion(start):
    pair = Pair(start("bigco", PostgresParty), start("acme"))
    bigco = pair.publisher
    bigco.create_emails("customers", range(100_000))
    pair.querier.create_emails("leads", range(-50, 50))
    pair.publish()
    for step in range(1, 4):
        bigco.sql(
            f"UPDATE customers SET email = 'user-' || n || '@example.com' WHERE n / 10 = {step}"
        )
        settle(bigco)
        before = bigco.value("SELECT pg_current_wal_insert_lsn()::text")
        changes = bigco.call("refresh", "customers")
        written = bigco.value(f"SELECT pg_current_wal_insert_lsn() - '{before}'")
        assert (changes["added"], changes["removed"]) == (10, 10)
        assert written < 0.7 * 2**20
        assert pair.count() == 50
