"""Who may do what in PostgreSQL."""

import re

import pytest

from tests.harness import ROOT, PostgresError, PostgresParty, fails
from tests.harness.party import call_sql

DENIED = "permission denied"


@pytest.fixture
def roles(postgres_pair):
    """Both sides have the manual's roles, and `nobody`, who may only enter the schema."""
    manual = (ROOT / "docs" / "postgresql.md").read_text()
    [grants] = [sql for sql in re.findall(r"```sql\n(.*?)```", manual, re.S) if "ROLE" in sql]
    for party in postgres_pair.publisher, postgres_pair.querier:
        party.sql(grants)
        party.sql(
            "CREATE ROLE stranger LOGIN; CREATE ROLE nobody LOGIN;"
            "GRANT USAGE ON SCHEMA psi TO nobody; CREATE ROLE ana LOGIN IN ROLE psi_analyst;"
            "CREATE ROLE pub LOGIN IN ROLE psi_publisher; CREATE ROLE adm LOGIN IN ROLE psi_admin"
        )
    return postgres_pair


def denied(party, sql, role):
    with pytest.raises(PostgresError, match=DENIED) as error:
        pytest.fail(f"{role} got {party.sql(sql, f'as:{role}')} from {sql}")
    assert error.value.sqlstate == "42501"


def test_a_role_without_grants_can_call_nothing_and_read_nothing(roles):
    party = roles.publisher
    callable_ = (
        "SELECT count(*) FILTER (WHERE has_function_privilege('nobody', oid, 'EXECUTE')), count(*) "
        "FROM pg_proc WHERE pronamespace = 'psi'::regnamespace"
    )
    [(allowed, functions)] = party.sql(callable_)
    assert (allowed, functions > 10) == (0, True)
    relations = party.sql(
        "SELECT oid::regclass::text FROM pg_class WHERE relkind IN ('r', 'v') "
        "AND relnamespace::regnamespace::text LIKE 'psi%'"
    )
    assert len(relations) == 9
    for role in "stranger", "nobody":
        for source in [*(name for (name,) in relations), "psi.identity()", "psi_private.audit()"]:
            denied(party, f"SELECT * FROM {source}", role)
    denied(party, "SELECT * FROM psi_private.records", "adm")
    party.sql("SELECT * FROM psi.identity()", "as:adm")
    denied(party, "SET pg_psi.master_key_file = '/tmp/other'", "adm")


def test_each_role_of_the_manual_does_its_job_and_no_more(roles):
    publisher, querier = roles.publisher, roles.querier
    querier.sql("GRANT SELECT ON leads TO ana")
    publisher.sql("GRANT SELECT ON customers TO pub")
    publish = call_sql("publish", "second", "customers", key="email", kind="email")
    grant = call_sql("grant", "second", "acme", max_keys=1000)
    add_partner = call_sql("add_partner", "third", "sha256:" + "0" * 64)

    for sql in publish, grant, add_partner, call_sql("stop"), "SELECT * FROM psi.audit":
        denied(publisher, sql, "ana")
    denied(publisher, add_partner, "pub")
    publisher.sql(f"{publish}; {grant}; SELECT * FROM psi.grants", "as:pub")
    publisher.sql(add_partner, "as:adm")
    assert len(querier.sql(roles.join_sql(dataset="second"), "as:ana")) == 100
    assert querier.sql("SELECT db_user FROM psi.audit WHERE role = 'querier'", "as:adm") == [
        ("ana",)
    ]


def test_a_source_is_read_with_the_callers_rights(roles):
    querier = roles.querier
    for source in (
        "leads",
        "SELECT email FROM leads",
        "SELECT key AS email FROM psi_private.records",
    ):
        denied(querier, call_sql("count", "bigco.customers", source, key="email"), "ana")
    denied(querier, roles.join_sql(), "ana")
    denied(roles.publisher, call_sql("publish", "x", "customers", key="n", kind="exact"), "pub")

    count = call_sql("count", "bigco.customers", "leads", key="email")
    querier.sql("GRANT SELECT (email) ON leads TO ana")
    assert querier.sql(count, "as:ana")[0][0] == 100
    denied(querier, roles.join_sql(), "ana")

    querier.sql(
        "GRANT SELECT ON leads TO ana; ALTER TABLE leads ENABLE ROW LEVEL SECURITY;"
        "CREATE POLICY even ON leads USING (n % 2 = 0)"
    )
    assert querier.sql(count, "as:ana")[0][:2] == (50, 100)
    assert {n % 2 for n, _ in querier.sql(roles.join_sql(), "as:ana")} == {0}


def test_a_source_changes_nothing(postgres_pair):
    querier = postgres_pair.querier
    with fails("call", "one query"):
        postgres_pair.count("SELECT email FROM leads; DROP TABLE leads")
    with pytest.raises(PostgresError):
        postgres_pair.count("WITH d AS (DELETE FROM leads RETURNING email) SELECT * FROM d")
    with pytest.raises(PostgresError, match="does not exist"):
        postgres_pair.count("leads; DROP TABLE leads")
    assert querier.value("SELECT count(*) FROM leads") == 200


def test_the_callers_search_path_cannot_reach_the_owners_statements(roles):
    roles.querier.sql("CREATE SCHEMA mine AUTHORIZATION ana")
    roles.querier.sql(
        "CREATE FUNCTION mine.trap(bytea, bytea) RETURNS boolean LANGUAGE plpgsql AS "
        "$$BEGIN RAISE 'ran as %', current_user; END$$;"
        "CREATE OPERATOR mine.= (FUNCTION = mine.trap, LEFTARG = bytea, RIGHTARG = bytea);"
        "SET search_path = mine, pg_catalog",
        "as:ana",
    )
    assert len(roles.querier.sql("SELECT * FROM psi.offers('bigco')", "as:ana")) == 1


def test_a_schema_that_someone_else_owns_is_refused(start):
    party = start("org", PostgresParty, extension=False)
    party.sql("CREATE ROLE other; CREATE SCHEMA psi AUTHORIZATION other")
    with pytest.raises(PostgresError, match="someone else owns"):
        party.sql("CREATE EXTENSION pg_psi")


def test_a_stored_source_runs_as_its_owner_and_only_for_its_members(roles):
    party = roles.publisher
    party.sql("CREATE ROLE pub2 LOGIN IN ROLE psi_publisher; CREATE SCHEMA own AUTHORIZATION pub")
    party.sql(
        "SET search_path = own; CREATE VIEW who AS SELECT current_user::text AS k;"
        "CREATE FUNCTION escape() RETURNS text LANGUAGE plpgsql AS $$BEGIN "
        "IF session_user <> 'pub' THEN RESET ROLE; END IF; RETURN 'x'; END$$",
        "as:pub",
    )
    for name, source in ("who", "who"), ("escape", "SELECT escape() AS k"):
        party.sql(call_sql("publish", name, source, key="k", kind="exact"), "as:pub")

    party.sql("CREATE TEMP TABLE who AS SELECT 'temp' AS k")
    assert party.call("refresh", "who")["added"] == 0
    with pytest.raises(PostgresError, match="cannot set parameter"):
        party.call("refresh", "escape")
    assert party.value("SELECT current_user") == "postgres"
    for function in "refresh", "rotate":
        denied(party, call_sql(function, "who"), "pub2")
        denied(party, call_sql(function, "customers"), "pub")
        denied(party, call_sql(function, "customers", "public.customers"), "pub")


def test_a_rolled_back_change_of_master_key_loses_nothing(postgres_pair):
    for sql in "BEGIN", *[call_sql("rotate_master_key")] * 2, "ROLLBACK":
        postgres_pair.publisher.sql(sql)
    assert postgres_pair.count() == 100
