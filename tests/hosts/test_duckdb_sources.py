"""Sources that only DuckDB has: files and data frames."""

import gzip
import json
import os
import threading

import duckdb
import fsspec
import pytest

import duckdb_psi
from tests.harness import fails, literal
from tests.harness.party import call_sql
from tests.harness.workbooks import workbook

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


def test_files_of_each_format_on_both_sides(duckdb_pair, tmp_path):
    rows = [["Id", "Work E-Mail"], ["007", "user1@example.com"], ["008", "x@example.com"]]
    objects = [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]
    text = "Leads\n\n" + "".join(";".join(row) + "\r\n" for row in rows)
    saved = {
        "a.csv.gz": gzip.compress(text.encode("utf-16")),
        "a.export": text.encode(),
        "a.json": json.dumps(objects, indent=2).encode(),
        "a.jsonl": "\n".join(map(json.dumps, objects)).encode(),
        "a.xlsx": workbook(Leads=[["Leads"], [], *rows]),
    }
    for name, content in saved.items():
        (tmp_path / name).write_bytes(content)
        path = str(tmp_path / name)
        joined = duckdb_pair.querier.records(duckdb_pair.join_sql(path, key="work_email"))
        assert joined == objects[:1], name
        duckdb_pair.publish(path, "filed", key="work_email", share="id", replace=True)
        match = call_sql("match", "bigco.filed", path, key="work_email", id="id")
        shared = [(row[0], json.loads(row[3])) for row in duckdb_pair.querier.sql(match)]
        assert shared == [("007", {"id": "007"}), ("008", {"id": "008"})], name


def test_a_name_is_a_file_before_it_is_a_pattern(duckdb_pair, tmp_path):
    for name, n in ("leads [1]", 1), ("leads 1", 2):
        row = f"SELECT 'user{n}@example.com' AS email"
        for ending in "csv", "parquet":
            duckdb.sql(f"COPY ({row}) TO {literal(tmp_path / f'{name}.{ending}')}")
    for ending in "csv", "parquet":
        assert duckdb_pair.join(str(tmp_path / f"leads [1].{ending}")) == [("user1@example.com",)]
        assert len(duckdb_pair.join(str(tmp_path / f"leads*.{ending}"))) == 2
    with fails("call", "no file has that name"):
        duckdb_pair.join(str(tmp_path / "nothing*.csv"))


def test_the_files_of_a_pattern_are_matched_by_their_columns_names(duckdb_pair, tmp_path):
    (tmp_path / "1.csv").write_text("n,email\n1,user1@example.com\n")
    (tmp_path / "2.csv").write_text("Title\nE-Mail;tier;N\nuser2@example.com;gold;2\n")
    rows = [(1, "user1@example.com", None), (2, "user2@example.com", "gold")]
    assert duckdb_pair.join(str(tmp_path / "*.csv")) == rows

    duckdb_pair.querier.sql(f"PREPARE nightly AS {duckdb_pair.join_sql(str(tmp_path / '*.csv'))}")
    (tmp_path / "3.csv").write_text("email\nuser3@example.com\n")
    assert len(duckdb_pair.querier.sql("EXECUTE nightly")) == 3


def test_a_json_field_may_change_its_spelling_and_its_type(duckdb_pair, tmp_path):
    path = tmp_path / "leads.jsonl"
    path.write_text(
        '{"email": "user1@example.com"}\n{"email": false}\n{"Email": "user2@example.com"}\n'
    )
    counted = duckdb_pair.querier.call("count", "bigco.customers", path, key="email")
    assert (counted["matches"], counted["skipped"]) == (2, 1)


def test_a_pipe_is_read_anew_by_each_statement(duckdb_pair, tmp_path):
    pipe = tmp_path / "pipe.csv"
    os.mkfifo(pipe)
    for n in 1, 2:
        writer = threading.Thread(target=pipe.write_text, args=[f"email\nuser{n}@example.com\n"])
        writer.start()
        assert duckdb_pair.join(str(pipe)) == [(f"user{n}@example.com",)]
        writer.join()


def test_files_are_read_through_the_file_systems_of_duckdb(tmp_path):
    remote = fsspec.filesystem("memory")
    for n in 1, 2:
        remote.pipe(f"/bucket/{n}.csv", f"k,n\n#{n},1\n00{n},2\n".encode())
    (tmp_path / "local.csv").write_text("k\n1\n")
    with duckdb_psi.connect(home=tmp_path / "home") as connection:
        connection.register_filesystem(remote)

        def keys(source):
            sql = call_sql("profile", source, key="k", kind="exact")
            return connection.execute(f"SELECT distinct_keys FROM ({sql})").fetchone()[0]

        assert (keys("memory://bucket/1.csv"), keys("memory://bucket/*.csv")) == (2, 4)
        connection.execute("SET disabled_filesystems = 'LocalFileSystem'")
        with pytest.raises(duckdb.Error, match=r"disabled"):
            keys(tmp_path / "local.csv")


def test_json_numbers_are_keys_by_their_value_and_lists_are_refused(duckdb_pair, tmp_path):
    path = tmp_path / "ids.jsonl"
    path.write_text('{"k": 12.0}\n{"k": 13}\n{"k": 13.5}\n')
    duckdb_pair.publish("SELECT unnest([12, 13]) AS k", "ids", key="k", kind="exact")
    assert duckdb_pair.count(str(path), "ids", key="k") == 2
    path.write_text('{"k": "12"}\n{"k": [13]}\n')
    with fails("call", "unnest"):
        duckdb_pair.count(str(path), "ids", key="k")
