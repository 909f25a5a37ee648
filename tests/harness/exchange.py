"""The steps of a query between partners who only trade files."""

from collections.abc import Sequence
from pathlib import Path

from tests.harness.pair import Pair
from tests.harness.party import Party, Row, call_sql, literal
from tests.harness.postgres_party import PostgresParty


def send_filter(pair: Pair, **options: object) -> list[Row]:
    blobs = carry(pair.publisher, call_sql("export", "customers", **options), pair.querier, "f")
    pair.querier.call("import", "bigco", "f")
    return blobs


def send_request(pair: Pair, source: str = "leads") -> list[Row]:
    sql = call_sql("request", "bigco.customers", source, key="email")
    return carry(pair.querier, sql, pair.publisher, "request")


def send_response(pair: Pair) -> list[Row]:
    return carry(pair.publisher, call_sql("respond", "acme", "request"), pair.querier, "response")


def result(pair: Pair, source: str = "leads", function: str = "count") -> list[Row]:
    options = {"key": "email", "response": "response"}
    return pair.querier.sql(call_sql(function, "bigco.customers", source, **options))


def carry(sender: Party, sql: str, receiver: Party, table: str) -> list[Row]:
    """Gives the blobs of a call to the other side, as a table."""
    blobs = sender.sql(sql)
    put(receiver, table, blobs)
    return blobs


def put(party: Party, table: str, blobs: Sequence[Row]) -> None:
    decode = "unhex('{}')" if party.engine == "duckdb" else "decode('{}', 'hex')"
    rows = [f"({literal(part)}, {decode.format(blob.hex())})" for part, blob in reversed(blobs)]
    party.sql(f"DROP TABLE IF EXISTS {table}; CREATE TABLE {table} (part text, blob bytea)")
    if rows:
        party.sql(f"INSERT INTO {table} VALUES {', '.join(rows)}")


def write(party: Party, sql: str, path: Path) -> Path:
    """Saves the blobs of a call as a CSV file, by the engine's recipe."""
    if isinstance(party, PostgresParty):
        party.client("psql", "-Xqc", f"\\copy ({sql}) TO {literal(path)} csv")
    else:
        party.sql(f"COPY ({sql}) TO {literal(path)}")
    return path


def load(party: Party, path: Path) -> str:
    """Gives the source that has the file's blobs."""
    if not isinstance(party, PostgresParty):
        return str(path)
    party.sql("DROP TABLE IF EXISTS blobs; CREATE TABLE blobs (part text, blob text)")
    party.client("psql", "-Xqc", f"\\copy blobs FROM {literal(path)} csv")
    return "blobs"
