"""Publishing and querying on PostgreSQL, beside the same on DuckDB. Both read from tables."""

from bench.measure import Row, Sample, number, timed
from bench.workload import Workload
from tests.harness import Pair

ALLOWANCE = 1.3


def measure(workload: Workload) -> list[Row]:
    pairs = workload.table_pairs
    runs = [
        {engine: publish_and_join(workload, pair) for engine, pair in pairs.items()}
        for _ in range(workload.runs)
    ]
    rows = []
    for step, work in enumerate(
        [f"publish {workload.publisher_keys:,} keys", f"join {workload.querier_keys:,} keys"]
    ):
        best = {
            engine: workload.best(f"{engine}, {work}", [each[engine][step] for each in runs])
            for engine in pairs
        }
        ours, theirs = best["postgres"].cpu_seconds, best["duckdb"].cpu_seconds
        target = f"{ALLOWANCE}x DuckDB ({number(theirs)})"
        rows.append(Row(f"PostgreSQL, {work}", "CPU s", ours, target, ALLOWANCE * theirs))
    return rows


def publish_and_join(workload: Workload, pair: Pair) -> tuple[Sample, Sample]:
    with timed(pair.publisher, pair.querier) as publishing:
        pair.publish(replace=True)
    pair.count()
    with timed(pair.publisher, pair.querier) as joining:
        rows = pair.querier.sql(pair.join_sql())
    workload.check(pair.querier.engine, [email for (email,) in rows])
    return publishing, joining
