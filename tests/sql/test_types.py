"""A value is one key, and one shared value, whatever its engine and type."""

import json
from decimal import Decimal
from hashlib import sha256

import pyarrow as pa
import pytest

from tests.harness import ENGINES, fails

UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
NUMBERS = ["smallint", "integer", "bigint", "decimal(12,0)", "decimal(38,4)", "real", "float8"]
TEXTS = ["text", "varchar(40)", "char(40)"]
ONLY = {
    "duckdb": ["tinyint", "ubigint", "hugeint", "enum('42')", "blob"],
    "postgres": ["numeric", "name", "information_schema.cardinal_number", "bytea"],
}

# Each value, with the types that must agree on it.
VALUES = {
    "-0.25": ["decimal(2,2)", "decimal(12,5)", "real", "float8"],
    "1234567890123456": ["bigint", "decimal(20,2)", "float8"],
    "042": [],
    "é 東京": [],
    "true": ["boolean"],
    "2026-03-04": ["date"],
    "2026-03-04 05:06:07.25": ["timestamp"],
    "2026-03-04 05:06:07+00": ["timestamptz"],
    "05:06:07": ["time"],
    UUID: ["uuid"],
}


def cases(party):
    values = {"42": NUMBERS + ONLY[party.engine], **VALUES}
    return [(value, ty) for value, types in values.items() for ty in types + TEXTS]


def test_every_type_of_one_engine_meets_every_type_of_the_other(pair):
    """Each of the publisher's columns is a dataset, and the querier's are a key's alternatives."""
    publisher, querier = pair.publisher, pair.querier
    querier.sql("SET TimeZone = 'America/New_York'")
    for party in publisher, querier:
        columns = [f"CAST('{value}' AS {ty}) AS c{n}" for n, (value, ty) in enumerate(cases(party))]
        party.sql(f"CREATE TABLE t AS SELECT {', '.join(columns)}")

    # Through text, each side's types meet the other's: equal keys are equal to one another.
    distinct = list(dict(cases(publisher)))
    rows = ", ".join(f"('{value}')" for value in distinct)
    listed = f"SELECT k, k AS shown FROM (VALUES {rows}) v(k)"
    pair.publish(listed, "texts", key="k", kind="exact", share="shown")
    for n, (value, ty) in enumerate(cases(querier)):
        match = f"SELECT shared->>'shown' FROM psi.match('bigco.texts', 't', key := 'c{n}')"
        assert querier.sql(match) == [(value,)], ty
    for n, (value, ty) in enumerate(cases(publisher)):
        pair.publish("t", "typed", key=f"c{n}", kind="exact", replace=True)
        found = querier.records(
            f"SELECT id FROM psi.match('bigco.typed', $${listed}$$, key := 'k')"
        )
        assert found == [{"id": value}], ty


@pytest.mark.parametrize("engine", ENGINES)
def test_a_json_scalar_is_what_it_holds(start, engine):
    party = start("ours", ENGINES[engine])
    document = """'{"mail": "Bo@Fir.example", "n": 4.20e1, "no": null, "flag": false}'"""
    for ty in ["json"] if engine == "duckdb" else ["json", "jsonb"]:
        mail, n, no, flag = (
            f"(CAST({document} AS {ty})->'{name}')" for name in ("mail", "n", "no", "flag")
        )
        assert party.sql(f"""
            SELECT psi.normalize({mail}, 'email'), psi.normalize({n}, 'exact'),
                psi.normalize({no}, 'exact')
        """) == [("bo@fir.example", "42", None)]
        rows = " UNION ALL ".join(f"SELECT {value} AS k" for value in (mail, no, flag))
        profile = f"SELECT status, rows FROM psi.profile($${rows}$$, key := 'k', kind := 'email')"
        assert party.sql(profile) == [("valid", 1), ("empty", 1), ("invalid", 1)]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_type_that_engines_write_differently_is_refused_by_name(start, engine):
    party = start("ours", ENGINES[engine])
    refused = {
        "ARRAY[1, 2]": r"type (integer|INTEGER)\[].*unnest",
        "ROW(1, 'a')": "type (record|STRUCT|TUPLE)",
        "INTERVAL '14 months'": "type (interval|INTERVAL)",
        "CAST('[1]' AS json)": "JSON array.*unnest",
        """CAST('{"a": 1}' AS json)""": "JSON object",
    }
    if engine == "postgres":
        refused |= {"1::money": "type money", "int4range(1, 2)": "type int4range"}
    for value, message in refused.items():
        with fails("call", message):
            party.sql(f"SELECT psi.normalize({value}, 'exact')")
        with fails("call", f'column "k".*{message}'):
            party.call("publish", "d", f"SELECT {value} AS k", key="k", kind="text")
    shared = "SELECT 1 AS k, ARRAY[1, 2] AS a"
    assert party.call("publish", "d", shared, key="k", kind="exact", share="a")["keys"] == 1


def test_shared_values_arrive_intact(pair):
    columns = {
        "big": ("CAST(9007199254740993 AS bigint)", 9007199254740993),
        "price": ("CAST(-0.10 AS decimal(2,2))", Decimal("-0.10")),
        "ratio": ("CAST(0.1 AS float8)", Decimal("0.1")),
        "odd": ("CAST('NaN' AS float8)", "NaN"),
        "day": ("DATE '2026-03-04'", "2026-03-04"),
        "moment": ("TIMESTAMPTZ '2026-03-04 05:06:07+01'", "2026-03-04 04:06:07+00"),
        "yes": ("true", True),
        "nothing": ("CAST(NULL AS integer)", None),
        "zip": ("'01234'", "01234"),
        "Größe": ("'東京 \"x\" \\ 🙂' || chr(10)", '東京 "x" \\ 🙂\n'),
        "doc": ("""CAST('{"a": [1]}' AS json)""", {"a": [1]}),
    }
    selected = ", ".join(f'{sql} AS "{name}"' for name, (sql, _) in columns.items())
    pair.publish(f"SELECT 1 AS k, {selected}", key="k", kind="exact", share=", ".join(columns))
    shared = pair.querier.call("match", "bigco.customers", "SELECT 1 AS k", key="k")["shared"]
    expected = {name: value for name, (_, value) in columns.items()}
    assert json.loads(shared, parse_float=Decimal) == expected


def test_cells_are_sealed_and_of_one_length(pair):
    source = (
        "SELECT n, 'secret' || repeat('x', n % 200) AS note FROM generate_series(1, 30000) g(n)"
    )
    pair.publish(source.replace("n %", "n::int %"), key="n", kind="exact", share="note")
    export = "SELECT * FROM psi.export('customers', partner := 'acme')"
    blobs = pair.publisher.sql(f"{export} WHERE part LIKE 'cells%'")
    tables = [pa.ipc.open_stream(blob).read_all() for _, blob in blobs]
    payloads = [table["payload"][0].as_py() for table in tables]
    cells = json.loads(tables[0].schema.metadata[b"parameters"])["cells"]
    entry = 16 + 40 + cells["cell_bytes"]
    assert len(payloads) > 1
    assert sum(map(len, payloads)) == cells["count"] * entry
    assert not any(len(payload) % entry or b"secret" in payload for payload in payloads)

    pair.querier.configure("memory_limit", "1MB")
    asked = "SELECT n FROM generate_series(20001, 40000) g(n)"
    match = f"SELECT id, shared->>'note' FROM psi.match('bigco.customers', '{asked}', key := 'n')"
    expected = [(str(n), "secret" + "x" * (n % 200)) for n in range(20001, 30001)]
    assert sorted(pair.querier.sql(match)) == expected


@pytest.mark.parametrize("engine", ENGINES)
def test_profile_counts_hashes_apart(start, engine):
    party = start("ours", ENGINES[engine])
    hashes = [sha256(text).hexdigest() for text in (b"bo@fir.example", b"al@fir.example", b"null")]
    values = ", ".join(f"('{value}')" for value in ["bo@fir.example", *hashes])
    assert party.sql(f"""
        SELECT status, reason, rows, distinct_keys
        FROM psi.profile($$SELECT * FROM (VALUES {values}) v(k)$$, key := 'k', kind := 'email')
    """) == [
        ("valid", None, 1, 1),
        ("valid", "SHA-256 hash", 2, 1),
        ("empty", None, 0, None),
        ("invalid", "placeholder value", 1, None),
    ]
