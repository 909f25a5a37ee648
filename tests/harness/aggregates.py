"""A dataset that reveals aggregates by the light protocol, with its keys in the column `k`."""

from collections.abc import Mapping
from typing import Any

from tests.harness.pair import Pair
from tests.harness.party import Row, call_sql


def series(columns: str, last: int, first: int = 1) -> str:
    return f"SELECT n AS k, {columns} FROM generate_series({first}, {last}) g(n)"


def publish(
    pair: Pair, source: str, terms: Mapping[str, object] | None = None, **options: Any
) -> None:
    pair.publish(source, key="k", kind="exact", reveal="aggregate", protocol="oprf", **options)
    pair.publisher.call("grant", "customers", "acme", **{"min_count": 0, **(terms or {})})


def aggregate_sql(source: str, **options: object) -> str:
    return call_sql("aggregate", "bigco.customers", source, key="k", protocol="oprf", **options)


def cells(pair: Pair, source: str, **options: object) -> list[Row]:
    return [row[:4] for row in pair.querier.sql(aggregate_sql(source, **options))]
