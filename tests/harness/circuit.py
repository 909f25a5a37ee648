"""A dataset `d` of protocol `circuit`, with its keys by default in the column `k`."""

from collections.abc import Mapping, Sequence
from typing import Any

from tests.harness.pair import Pair
from tests.harness.party import Party, call_sql, literal

EXACT: Mapping[str, object] = {"trust": "honest", "min_count": 0}


def publish(
    pair: Pair, source: str, terms: Mapping[str, object] = EXACT, **options: object
) -> dict[str, Any]:
    """Takes the place of any earlier `d`, with a new budget."""
    pair.publisher.sql(call_sql("unpublish", "d", if_exists=True))
    options = {"key": "k", "kind": "exact", "reveal": "aggregate", **options}
    if "group_by" in options:
        options.setdefault("min_group", 1)
    published = pair.publisher.call("publish", "d", source, **options)
    pair.publisher.call("grant", "d", "acme", **{"max_keys": 10**7, **terms})
    return published


def query_sql(source: str, function: str = "aggregate", **options: object) -> str:
    return call_sql(function, "bigco.d", source, **{"key": "k", **options})


def ask(pair: Pair, source: str, **options: Any) -> list[dict[str, Any]]:
    return pair.querier.records(query_sql(source, **options))


def figures(pair: Pair, source: str, **options: Any) -> dict[tuple[Any, Any], tuple[Any, ...]]:
    """By the two groups, the matches and the sums of each cell that has a match."""
    return {
        (cell["publisher_group"], cell["querier_group"]): (
            cell["matches"],
            *cell["sums"],
            *cell["publisher_sums"],
        )
        for cell in ask(pair, source, **options)
        if cell["matches"]
    }


def values(columns: str, *rows: Sequence[object]) -> str:
    listed = ", ".join(f"({', '.join(map(literal, row))})" for row in rows)
    return f"SELECT * FROM (VALUES {listed}) AS t ({columns})"


def fill(party: Party, table: str, columns: str, rows: Sequence[Sequence[object]]) -> None:
    listed = ", ".join(f"({', '.join(map(literal, row))})" for row in rows)
    party.sql(f"DROP TABLE IF EXISTS {table}")
    party.sql(f"CREATE TABLE {table} ({columns})")
    party.sql(f"INSERT INTO {table} VALUES {listed}")
