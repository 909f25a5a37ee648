"""What a call holds does not grow with the width of its source's rows."""

import pytest

from tests.harness import ENGINES, PostgresParty, fails
from tests.harness.memory import MIB, memory_of
from tests.harness.party import call_sql


@pytest.mark.parametrize("engine", ENGINES)
def test_keys_of_a_megabyte(start, engine):
    party = start("org", ENGINES[engine])
    party.configure("memory_limit", "16MB")
    if engine == "postgres":
        # Stored values are compressed, so a row's own length says nothing.
        keys, source = 300, "wide"
        wide = f"SELECT n || repeat('x', {MIB}) AS k FROM generate_series(1, {keys}) AS g(n)"
    else:
        # DuckDB's own chunk is not ours to bound. This one's rows all point to one string.
        keys, source = 1, "SELECT k FROM range(300), wide"
        wide = f"SELECT repeat('x', {MIB}) AS k"
    party.sql(f"CREATE TABLE wide AS {wide}")
    with memory_of(party, pause_seconds=0.005) as memory:
        assert party.call("publish", "wide", source, key="k", kind="exact")["keys"] == keys
    assert max(memory) - memory[0] < 100 * MIB


def test_a_value_past_the_limit_is_not_unpacked(start):
    party = start("org", PostgresParty)
    party.sql(f"CREATE TABLE wide AS SELECT repeat('x', {40 * MIB}) AS k")
    with fails("call", "over the limit of 32 MiB"):
        party.call("publish", "wide", "wide", key="k", kind="exact")


def test_a_queriers_long_group_names_are_refused(published):
    published.publish(dataset="summed", reveal="aggregate")
    source = "SELECT email, repeat('x', 2049) AS name FROM leads"
    with fails("call", "over 2048 bytes"):
        published.querier.sql(
            call_sql("aggregate", "bigco.summed", source, key="email", group_by="name")
        )
    assert published.keys_left("summed") == 10_000_000


def test_a_postgres_join_reads_whole_only_the_rows_that_match(postgres_pair):
    pair, querier = postgres_pair, postgres_pair.querier
    querier.sql("""
        CREATE TABLE wide (n int, email text, body text);
        ALTER TABLE wide ALTER body SET STORAGE EXTERNAL;
        INSERT INTO wide SELECT n, 'user' || n || '@example.com', repeat('x', 20000)
            FROM generate_series(995, 2999) g(n);
        DELETE FROM wide WHERE n = 997;
        SET temp_file_limit = '1MB'""")
    rows = querier.sql(f"SELECT n, length(body) FROM ({pair.join_sql('wide')}) j")
    assert rows == [(n, 20000) for n in (995, 996, 998, 999)]

    querier.sql("CREATE TABLE child () INHERITS (leads)")
    querier.sql("INSERT INTO child VALUES (1, 'user1@example.com')")
    assert len(pair.join()) == 101
