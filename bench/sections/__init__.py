"""A section is a module with a `measure` function, and a line in one of these tables."""

from collections.abc import Callable

from bench.measure import Row
from bench.sections import (
    aggregate,
    bandwidth,
    browser,
    circuit,
    filter_size,
    gls254,
    growth,
    interop,
    join,
    kernel,
    kinds,
    large,
    one_off,
    overhead,
    papers,
    partnership,
    postgres,
    precomputed,
    publish,
    reader,
    refresh,
    vole,
)
from bench.workload import Workload

Sections = dict[str, Callable[[Workload], list[Row]]]

# Sections that belong together. `ONLY=` takes these names too.
TABLES: dict[str, Sections] = {
    "default": {
        "kernel": kernel.measure,
        "publish": publish.measure,
        "join": join.measure,
        "gls254": gls254.measure,
        "vole": vole.measure,
        "filter": filter_size.measure,
        "postgres": postgres.measure,
        "refresh": refresh.measure,
        "aggregate": aggregate.measure,
        "kinds": kinds.measure,
    },
    "circuit": {
        "circuit-count": circuit.count,
        "circuit-cells": circuit.cells,
        "circuit-time": circuit.last_touch,
    },
    "partnership": {"partnership": partnership.measure},
    "browser": {"page": browser.measure, "page-large": browser.large},
    "reader": {"reader": reader.measure},
    "growth": {"growth": growth.measure},
    "overhead": {"overhead": overhead.measure, "pair": interop.pair_ids},
    "one-off": {"spot": one_off.measure, "bandwidth": bandwidth.measure},
    "precomputed": {"tags": precomputed.measure},
    "interop": {"openmined": interop.openmined, "spark": interop.spark},
    "kiss": {"kiss": papers.kiss},
    "resende-aranha": {"resende-aranha": papers.resende_aranha},
    "large": {
        "large-publish": large.publishing,
        "large-query": large.querying,
        "large-vole": vole.large,
    },
}

SECTIONS: Sections = {name: run for table in TABLES.values() for name, run in table.items()}

# The others take long, and have no peer.
USUAL = [
    "default",
    "circuit",
    "partnership",
    "browser",
    "reader",
    "growth",
    "overhead",
    "one-off",
    "precomputed",
    "interop",
]
