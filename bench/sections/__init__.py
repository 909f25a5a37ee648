"""A section is a module with a `measure` function, and a line in this table."""

from collections.abc import Callable

from bench.measure import Row
from bench.sections import (
    aggregate,
    filter_size,
    join,
    kernel,
    kinds,
    large,
    postgres,
    publish,
    refresh,
)
from bench.workload import Workload

SECTIONS: dict[str, Callable[[Workload], list[Row]]] = {
    "kernel": kernel.measure,
    "publish": publish.measure,
    "join": join.measure,
    "filter": filter_size.measure,
    "postgres": postgres.measure,
    "refresh": refresh.measure,
    "aggregate": aggregate.measure,
    "kinds": kinds.measure,
}

LARGE: dict[str, Callable[[Workload], list[Row]]] = {
    "large-publish": large.publishing,
    "large-query": large.querying,
}
