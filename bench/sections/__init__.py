"""A section is a module with a `measure` function, and a line in one of these tables."""

from collections.abc import Callable

from bench.measure import Row
from bench.sections import (
    aggregate,
    bandwidth,
    filter_size,
    join,
    kernel,
    kinds,
    large,
    one_off,
    postgres,
    publish,
    refresh,
)
from bench.workload import Workload

Sections = dict[str, Callable[[Workload], list[Row]]]

# Each is a table of docs/benchmarks.md, under its marker. `ONLY=` takes these names too.
TABLES: dict[str, Sections] = {
    "default": {
        "kernel": kernel.measure,
        "publish": publish.measure,
        "join": join.measure,
        "filter": filter_size.measure,
        "postgres": postgres.measure,
        "refresh": refresh.measure,
        "aggregate": aggregate.measure,
        "kinds": kinds.measure,
    },
    "one-off": {"spot": one_off.measure, "bandwidth": bandwidth.measure},
    "large": {"large-publish": large.publishing, "large-query": large.querying},
}

SECTIONS: Sections = {name: run for table in TABLES.values() for name, run in table.items()}
