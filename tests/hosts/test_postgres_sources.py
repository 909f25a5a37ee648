"""Tables, types, encodings and transactions as only PostgreSQL has them."""

import pytest

from tests.harness import DuckDbParty, Pair, PostgresError, PostgresParty, fails
from tests.harness.party import call_sql
from tests.harness.waiting import settle, until


def test_odd_identifiers(postgres_pair):
    table, key = '"Odd ""schema"""."t; --"', 'Work "E-Mail"'
    postgres_pair.querier.sql(
        'CREATE SCHEMA "Odd ""schema""";'
        f'CREATE TABLE {table} AS SELECT n AS t, email AS "Work ""E-Mail""" FROM leads;'
        'CREATE VIEW "order" AS TABLE leads'
    )
    assert postgres_pair.count(table, key=key) == postgres_pair.count("ORDER", key="EMAIL") == 100
    assert sorted(postgres_pair.querier.sql(postgres_pair.join_sql(table, key=key))) == (
        postgres_pair.join()
    )


def test_a_join_keeps_rows_of_any_shape(postgres_pair):
    querier = postgres_pair.querier
    querier.sql(
        "CREATE TABLE wide (gone int, n int, email text, body text, tags text[]) "
        "PARTITION BY RANGE (n); ALTER TABLE wide DROP gone;"
        "CREATE TABLE part (tags text[], body text, email text, n int);"
        "ALTER TABLE wide ATTACH PARTITION part DEFAULT;"
        "INSERT INTO wide SELECT n, email, (SELECT string_agg(md5((n * i)::text), '') "
        "FROM generate_series(1, 500) i), ARRAY['a', NULL] FROM leads;"
        "ALTER TABLE wide ADD later int DEFAULT 7; SET work_mem = '64kB'"
    )
    assert postgres_pair.join("wide") == querier.sql("SELECT * FROM wide WHERE n < 1000 ORDER BY n")
    with fails("call", "NULL::a_table"):
        querier.sql("SELECT * FROM psi.join('bigco.customers', 'leads'::text, key := 'email')")


def test_session_settings_change_no_key_and_ids_join_back(postgres_pair):
    publisher, querier = postgres_pair.publisher, postgres_pair.querier
    values = {
        "day": "DATE '2026-03-04'",
        "moment": "TIMESTAMPTZ '2026-03-04 05:06:07.5+00'",
        "ratio": "0.1::float8 + 0.2::float8",
        "host": "INET '10.0.0.1'",
        "yes": "true",
    }
    querier.sql("SET DateStyle = 'SQL, DMY'; SET TimeZone = 'Asia/Kolkata'")
    querier.sql("SET extra_float_digits = -3")
    for name, value in values.items():
        publisher.sql(f"CREATE TABLE {name} AS SELECT {value} AS k")
        querier.sql(f"CREATE TABLE {name} AS SELECT {value} AS k")
        postgres_pair.publish(name, name, key="k", kind="exact")
        match = f"psi.match('bigco.{name}', '{name}', key := 'k')"
        assert querier.value(f"SELECT count(*) FROM {name} JOIN {match} ON id = k::text") == 1, name


@pytest.mark.parametrize("other", [DuckDbParty, PostgresParty])
def test_latin1_matches_utf8(start, other):
    latin1, utf8 = start("latin1", PostgresParty, encoding="LATIN1"), start("utf8", other)
    latin1.sql("CREATE TABLE städte AS SELECT unnest(ARRAY['Köln', 'Nîmes', 'Åre']) AS größe")
    utf8.sql("CREATE TABLE städte AS SELECT unnest(ARRAY['Köln', 'Nîmes', '東京']) AS größe")
    for sides in (latin1, utf8), (utf8, latin1):
        pair = Pair(*sides)
        pair.publish("städte", "städte", key="größe", kind="text")
        match = "SELECT id FROM psi.match('bigco.städte', 'städte', key := 'größe') ORDER BY id"
        assert pair.querier.sql(match) == [("Köln",), ("Nîmes",)]
        if pair.publisher is latin1:
            with fails("policy", "grant"):
                pair.count("städte", "東京", "größe")
    refused = "SELECT dataset FROM psi.audit WHERE outcome = 'refused'"
    assert latin1.sql(refused) == [(r"\u{6771}\u{4eac}",)]


@pytest.mark.parametrize("encoding", ["UTF8", "LATIN1"])
def test_a_nul_in_a_result_is_escaped(start, encoding):
    party = start("org", PostgresParty, encoding=encoding)
    for key, text in ("610062", r"a\u{0}b"), ("c3a900", r"é\u{0}"):
        assert party.value(f"SELECT psi.normalize(decode('{key}', 'hex'), 'exact')") == text


def test_a_query_runs_in_a_read_only_transaction(postgres_pair):
    postgres_pair.querier.sql("BEGIN ISOLATION LEVEL SERIALIZABLE READ ONLY")
    assert len(postgres_pair.join()) == 100
    postgres_pair.querier.sql("ROLLBACK")
    assert postgres_pair.querier.sql("SELECT outcome FROM psi.audit WHERE role = 'querier'") == [
        ("ok",)
    ]
    assert postgres_pair.keys_left() == 10_000_000 - 200


def behind(party, change, sql):
    """Start `sql` while another session makes `change`, which commits once `sql` waits for it."""
    party.sql(f"BEGIN; {change}", "writer")
    statement = party.submit(sql)
    until(lambda: party.sql("SELECT 1 FROM pg_locks WHERE NOT granted", "writer"))
    party.sql("COMMIT", "writer")
    return statement


def test_a_source_that_is_being_reloaded_is_not_read_as_empty(postgres_pair):
    querier = postgres_pair.querier
    querier.sql(
        "CREATE TABLE parted (LIKE leads) PARTITION BY RANGE (n);"
        "CREATE TABLE part PARTITION OF parted DEFAULT; CREATE TABLE staged AS TABLE leads"
    )
    for source, table in ("leads", "leads"), ("parted", "part"):
        reload = f"TRUNCATE {table}; INSERT INTO {table} TABLE staged"
        count = call_sql("count", "bigco.customers", source, key="email")
        assert behind(querier, reload, count).result().rows[0][0] == 100


def test_a_join_refuses_a_table_that_changes_type_under_it(postgres_pair):
    querier = postgres_pair.querier
    assert len(postgres_pair.join()) == 100
    with fails("call", "columns changed"):
        behind(querier, "ALTER TABLE leads ALTER n TYPE text", postgres_pair.join_sql()).result()
    assert len(postgres_pair.join()) == 100


def test_a_source_does_not_see_what_its_own_statement_writes(postgres_pair):
    count = "psi.count('bigco.customers', 'leads' || repeat('', i), key := 'email')"
    rows = f"SELECT matches, 'user' || i || '@example.com' FROM generate_series(1, 3) i, {count}"
    assert postgres_pair.querier.sql(f"INSERT INTO leads {rows} RETURNING n") == [(100,)] * 3


def test_a_rollback_undoes_publishing(postgres_pair):
    publisher = postgres_pair.publisher
    state = "SELECT key, md5(record) FROM psi_private.records UNION ALL "
    state += "SELECT digest, md5(blob) FROM psi_private.blobs ORDER BY 1, 2"
    settle(publisher)
    before = publisher.sql(state)
    publisher.sql("BEGIN")
    postgres_pair.publish(dataset="new")
    postgres_pair.publish("SELECT 'a@b.example' AS email", replace=True)
    publisher.sql("ROLLBACK")
    assert publisher.sql(state) == before
    assert postgres_pair.count() == 100


def test_an_open_grant_stalls_no_partner(postgres_pair):
    postgres_pair.publisher.sql("BEGIN")
    postgres_pair.publisher.call("grant", "customers", "acme", max_keys=1)
    assert postgres_pair.count() == 100
    postgres_pair.publisher.call("unpublish", "customers")
    with fails("network", "lock"):
        postgres_pair.count()
    postgres_pair.publisher.sql("ROLLBACK")
    assert postgres_pair.count() == 100


def test_errors_have_sqlstates_and_can_be_caught(postgres_pair):
    querier = postgres_pair.querier
    postgres_pair.publisher.call("grant", "customers", "acme", max_keys=1)
    postgres_pair.querier.call("add_partner", "gone", "sha256:" + "0" * 64, url="127.0.0.1:1")
    for remote, key, sqlstate in [
        ("bigco", "email", "22023"),
        ("bigco.customers", "nothing", "42704"),
        ("bigco.customers", "n", "22000"),
        ("bigco.other", "email", "42501"),
        ("bigco.customers", "email", "53400"),
        ("gone.customers", "email", "HV00N"),
    ]:
        sql = call_sql("count", remote, "leads", key=key)
        with pytest.raises(PostgresError) as error:
            querier.sql(sql)
        assert error.value.sqlstate == sqlstate
        caught = f"EXCEPTION WHEN SQLSTATE '{sqlstate}' THEN PERFORM psi.identity()"
        querier.sql(f"DO $$BEGIN PERFORM FROM ({sql}) t; {caught}; END$$")


def test_no_shared_value_fails_a_query(start):
    pair = Pair(start("bigco"), start("acme", PostgresParty, encoding="LATIN1"))
    rows = "(1, 'é', '1'), (2, '東', '1'), (3, 'a' || chr(0), '1'), (4, 'x', '1e999999')"
    source = f"SELECT k, t, j::json AS j FROM (VALUES {rows}) v(k, t, j)"
    pair.publish(source, key="k", kind="exact", share="t, j")
    match = "psi.match('bigco.customers', 'SELECT generate_series(1, 4) AS k', key := 'k')"
    found = pair.querier.sql(f"SELECT coalesce(shared->>'t', shared #>> '{{}}') FROM {match}")
    assert found == [("é",), (r"\u{6771}",), (r"a\u{0}",), ('{"t":"x","j":1e999999}',)]


def test_a_standby_can_query_but_not_serve(postgres_pair):
    querier = postgres_pair.querier
    querier.close()
    (querier.data / "standby.signal").touch()
    querier.config["log_min_messages"] = "error"
    querier.open()
    assert querier.value("SELECT pg_is_in_recovery()")
    assert len(postgres_pair.join()) == 100
    with fails("call", "standby"):
        querier.call("serve", "127.0.0.1:0")
