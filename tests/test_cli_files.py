"""The reader, on files as people save them."""

import gzip
import tracemalloc

import duckdb
import pytest

from duckdb_psi import reader
from duckdb_psi.messages import Failure

CLEAN = 'id,city\n007,"Oslo, Norway"\n+José’,Lima\n42,"two\nlines"\n'  # noqa: RUF001
ROWS = [("007", "Oslo, Norway"), ("+José’", "Lima"), ("42", "two\nlines")]  # noqa: RUF001
HEADER, BODY = CLEAN.split("\n", 1)


def separated(separator):
    return CLEAN.replace(",", separator).replace(f"Oslo{separator}", "Oslo,")


def with_line_ends(end):
    return CLEAN.replace("\n", end).replace(f"two{end}", "two\n")


SAVED = {
    "clean": CLEAN,
    "semicolons": separated(";"),
    "tabs": separated("\t"),
    "bars": separated("|"),
    "spaces after commas": CLEAN.replace(",", ", ").replace("Oslo, ", "Oslo,"),
    "sep line": "sep=:\r\n" + separated(":"),
    "crlf": with_line_ends("\r\n"),
    "cr": with_line_ends("\r"),
    "no last line end": CLEAN.rstrip(),
    "empty rows": f"\n,\n{HEADER}\n\n , \n{BODY},\n\x1a",
    "empty columns": with_line_ends(",,\n"),
    "quoted header": f'"id","city"\n{BODY}',
    "header in another case": f" ID ,city\xa0\n{BODY}",
    "title": f"Customers\n\n{CLEAN}",
    "title as wide as the header": f"Customers, March 2026\n{CLEAN}",
    "title that names the key": f"id\n{CLEAN}",
    "title with another separator": "Customers, all, by id\n" + separated(";"),
    "repeated header": CLEAN.replace("42,", f"{HEADER}\n42,"),
    "gzip": gzip.compress(CLEAN.encode("utf-16")),
    "mixed encodings": CLEAN.encode().replace("é".encode(), b"\xe9"),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")},
}


@pytest.fixture
def read(tmp_path):
    def read(content, key="id", name="it's [a]*.csv", encoding=None):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        with duckdb.connect() as connection:
            source = reader.load(connection, path, "file", [key], tmp_path, encoding)
            return source, connection.execute("FROM file").fetchall()

    return read


@pytest.mark.parametrize("way", SAVED)
def test_a_csv_file_gives_the_clean_rows(read, way):
    source, rows = read(SAVED[way])
    assert [name.lower() for name in source.header] == ["id", "city"]
    assert rows == ROWS
    assert bool(source.notes) == any(w in way for w in ("title", "repeated", "mixed", "cp1252"))


def test_a_file_with_one_column_has_no_separator(read):
    _, rows = read('Names, 2026\nid\nLee, Ann\n\n"O""Neil"\na;b\n#1\nNULL\n')
    assert rows == [("Lee, Ann",), ('O"Neil',), ("a;b",), ("#1",), ("NULL",)]


def test_a_header_alone_is_an_empty_table(read):
    assert read("id,city\n")[1] == []


def test_short_rows_are_kept_and_told(read):
    source, rows = read("id,city\n1,a\n2\n3,c,,\n")
    assert rows == [("1", "a"), ("2", None), ("3", "c")]
    assert "1 short row with empty values, the first on line 3" in source.notes[0]


def test_names_that_are_empty_repeated_or_spelled_otherwise(read):
    source, rows = read(',Work E-Mail,x,X,"a,b"\n0,a,b,c,d\n', key="work_email")
    assert rows == [("0", "a", "b", "c", "d")]
    assert source.respell('work_email|"A,B" , X') == 'Work E-Mail | "a,b", X_4'


def test_another_encoding_can_be_named(read):
    assert read("id\nЖизнь\n".encode("cp1251"), encoding="cp1251")[1] == [("Жизнь",)]


def test_json_values_stay_as_written(read):
    _, rows = read(
        '\ufeff{"id": 123456789012345678901234567890, "n": 1, "x": {"a": [1.10, "é"]}}\r\n\r\n'
        '{"id": "007", "n": null, "late": ""}\n{"id": 0.10000000000000000001, "n": NaN}\n{}'
    )
    assert rows == [
        ("123456789012345678901234567890", 1, '{"a":[1.10,"é"]}', None),
        ("007", None, None, ""),
        ("0.10000000000000000001", None, None, None),
        (None, None, None, None),
    ]


def test_parquet_whatever_its_name(read, tmp_path):
    duckdb.sql('SELECT 7 AS "ID "').write_parquet(str(tmp_path / "it's a.csv"))
    content = (tmp_path / "it's a.csv").read_bytes()
    duckdb.sql("SELECT 8 AS id").write_parquet(str(tmp_path / "it's a.csv"))
    assert read(content)[1] == read(gzip.compress(content))[1] == [(7,)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("Title\nmail;city\na;b\n", "has no column id; it has mail, city"),
        ("mail,sort\na@x.example,id\nb@x.example,name\n", "has no column id; it has mail, sort"),
        ("id,id\n1,2\n", "several columns named id, at 1 and 2"),
        ('Title\nid,city\n1,"a\nb"\n2,Oslo, Norway\n', "3 values on line 5 but 2 columns"),
        ('id,city\n1,"Oslo\n2,Lima\n', "quote on line 2 that is never closed"),
        ('id,city\n1,"Oslo\n2,"Lima"\n', "stray double quote in the row on line 2"),
        (b"PK\x03\x04\x14\x00", "Excel workbook"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "binary data"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cannot read .*ended before"),
        (b"PAR1\x15\x04", "cannot read"),
        ('[{"id": 1}]', "JSON array"),
        ('{"id": 1}\n{"id": \n', "line 2 has an error"),
        ('{"id": 1}\n2\n', "other than a JSON object on line 2"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(read, content, cause):
    with pytest.raises(Failure, match=cause):
        read(content)


def test_text_among_json_lines_is_an_error(read):
    with pytest.raises(Failure, match="JSON object on each line, but line 1"):
        read('// exported\n{"id": 1}\n', name="a.jsonl")


def test_a_quoted_separator_in_a_padded_file(read):
    assert read('id, city\n1, "a,b"\n2,"c"\n')[1] == [("1", "a,b"), ("2", "c")]


@pytest.mark.parametrize("row", ["{},{}\n", '{{"id": "{}", "text": "{}"}}\n'])
def test_a_large_file_is_streamed(tmp_path, row):
    path = tmp_path / "large"
    with path.open("w") as file:
        file.write(row.format("id", "text"))
        file.writelines(row.format(n, "x" * 4000) for n in range(6000))
    with duckdb.connect() as connection:
        tracemalloc.start()
        reader.load(connection, path, "file", ["id"], tmp_path)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert connection.execute("SELECT count(*) FROM file WHERE id <> 'id'").fetchone() == (
            6000,
        )
    assert peak < path.stat().st_size / 3
