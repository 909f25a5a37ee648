"""A dataset and queries whose keys are ranges of numbers."""

from typing import Any

from tests.harness.pair import Pair


def numbers(first: int, last: int) -> str:
    return f"SELECT n FROM generate_series({first}, {last}) g(n)"


def publish(pair: Pair, last: int, **options: Any) -> dict[str, Any]:
    return pair.publish(numbers(1, last), key="n", kind="exact", **options)


def count(pair: Pair, first: int, last: int, **options: object) -> dict[str, Any]:
    return pair.querier.call("count", "bigco.customers", numbers(first, last), key="n", **options)
