"""Sources that only DuckDB has: files and data frames."""

import pytest

from tests.harness import literal

MATCHES = [(n, f"user{n}@example.com") for n in range(900, 1000)]


def test_parquet_files_on_both_sides(duckdb_pair):
    pair = duckdb_pair
    pair.publisher.sql("COPY customers TO 'our customers.parquet'")
    pair.querier.sql("COPY leads TO 'leads.parquet'")
    pair.publish("SELECT * FROM 'our customers.parquet'", "filed")

    assert pair.join("SELECT * FROM read_parquet('leads.parquet')", "filed") == MATCHES
    assert pair.join("leads.parquet", "filed") == MATCHES
    assert pair.join(str(pair.querier.folder / "leads.parquet"), "filed") == MATCHES


@pytest.mark.parametrize("library", ["pandas", "pyarrow"])
def test_data_frames_on_both_sides(duckdb_pair, library):
    pair = duckdb_pair
    pair.publisher.define_frame("ours", library, {"email": ["a@x.example", None, "b@x.example"]})
    columns = {"n": [1, 2, 3, 4], "email": ["b@x.example", "c@x.example", None, "b@x.example"]}
    pair.querier.define_frame("theirs", library, columns)
    pair.publish("ours", "framed")

    assert pair.join("theirs", "framed") == [(1, "b@x.example"), (4, "b@x.example")]
    assert pair.count("theirs", "framed") == 1


def test_a_join_keeps_every_column_and_its_type(duckdb_pair):
    querier = duckdb_pair.querier
    querier.sql(
        "CREATE TABLE wide AS SELECT n, email, [n, NULL] AS list, {'a': n} AS struct, "
        "n::DECIMAL(9, 2) AS amount, DATE '2026-01-01' + n::INTEGER AS day, '\\xFF'::BLOB AS raw "
        "FROM leads"
    )
    join = duckdb_pair.join_sql("wide")
    assert querier.sql(f"{join} ORDER BY n") == querier.sql("FROM wide WHERE n < 1000 ORDER BY n")
    described = "SELECT column_name, column_type FROM (DESCRIBE {})"
    assert querier.sql(described.format(join)) == querier.sql(described.format("FROM wide"))


def test_a_source_is_read_once(duckdb_pair):
    duckdb_pair.querier.sql("CREATE SEQUENCE reads")
    source = "SELECT nextval('reads') AS read, email FROM leads"
    assert len(duckdb_pair.join(source)) == 100
    assert duckdb_pair.querier.value("SELECT currval('reads')") == 200


def test_binary_keys_are_compared_as_bytes(duckdb_pair):
    pair = duckdb_pair
    pair.publish(r"SELECT unnest(['\xFF\x00a'::BLOB, 'abc'::BLOB]) AS email", "raw", kind="exact")
    leads = r"SELECT unnest(['\xFF\x00a'::BLOB, '\xFF\x00b'::BLOB]) AS email"
    assert pair.join(leads, "raw") == [(b"\xff\x00a",)]
    assert pair.join("SELECT 'abc' AS email", "raw") == [("abc",)]


def test_a_csv_file_keeps_leading_zeros(duckdb_pair, tmp_path):
    pair = duckdb_pair
    path = tmp_path / "ids.csv"
    path.write_text("email\n007\n7\n042\n")
    pair.publish("SELECT unnest(['007', '42']) AS email", "ids", kind="exact")
    assert pair.join(str(path), "ids") == [("007",)]
    assert pair.join(f"FROM read_csv({literal(path)}, all_varchar = true)", "ids") == [("007",)]


def test_a_csv_header_in_another_case(duckdb_pair, tmp_path):
    (tmp_path / "Leads.CSV").write_text("Id;EMAIL\n007;user1@example.com\n008;x@example.com\n")
    row = duckdb_pair.querier.call(
        "match", "bigco.customers", tmp_path / "Leads.CSV", key="email", id="id"
    )
    assert row["id"] == "007"
