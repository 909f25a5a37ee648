"""Datasets and queries at warehouse scale. These take long, so `make bench` leaves them out."""

from bench.measure import BenchError, Row, Sample, number, timed
from bench.workload import Workload
from tests.harness import DuckDbParty, Pair, Party, PostgresParty, Proxy
from tests.harness.memory import MIB, memory_of

PAPER_FPR = 9.2e-5


def publishing(workload: Workload) -> list[Row]:
    rows = []
    for engine, size in (DuckDbParty, 10**8), (PostgresParty, 1 << 24):
        pair = workload.start_pair(engine, f"large-{engine.engine}")
        small, keys = workload.publisher_keys, workload.scaled(size)
        base = workload.best(
            f"{engine.engine}, publish {small}", [publish(pair, small) for _ in range(3)]
        )
        with memory_of(pair.publisher) as memory:
            large = workload.best(f"{engine.engine}, publish {keys}", [publish(pair, keys)])
        check(pair, keys - 500, keys + 500, 500)
        pair.publisher.call("unpublish", "customers")
        work, each = f"Publish {keys:,} keys on {engine.engine}", 1e6 * base.cpu_seconds / small
        target = f"1.2x that at {small:,} ({number(each)})"
        rows.append(Row(work, "µs/key", 1e6 * large.cpu_seconds / keys, target, 1.2 * each))
        rows.append(Row("The same, memory", "MiB", max(memory) / MIB, "1 GiB", 1024))
    return rows


def querying(workload: Workload) -> list[Row]:
    pair, keys = workload.start_pair(DuckDbParty, "large"), workload.scaled(1 << 24)
    asked, costs = workload.querier_keys, []
    for size in workload.publisher_keys, keys:
        publish(pair, size)
        samples = [check(pair, size - 50, size - 50 + asked, 50) for _ in range(8)]
        costs.append(workload.best(f"query against {size}", samples[1:]).cpu_seconds)
    target = f"1.3x that against {workload.publisher_keys:,} ({number(costs[0])})"
    rows = [
        Row(f"Query {asked:,} keys against {keys:,}", "CPU s", costs[1], target, 1.3 * costs[0])
    ]

    asked, times = workload.scaled(10**7), []
    with memory_of(pair.querier) as memory:
        for delay in 0, 0.04:
            with Proxy(pair.port, delay=delay) as proxy:
                pair.route(proxy.port)
                sample = check(pair, keys - 500, keys - 500 + asked, 500)
                times.append(workload.best(f"large query, delay {delay}", [sample]).wall_seconds)
    work, target = f"Query {asked:,} keys", f"1.2x loopback ({number(times[0])})"
    rows.append(Row(f"{work}, 80 ms round trip", "wall s", times[1], target, 1.2 * times[0]))
    rows.append(Row("The same, memory", "MiB", max(memory) / MIB, "1 GiB", 1024))

    for name, limit in ("cuckoo", 48), ("golomb", 33):
        megabytes = publish(pair, keys, filter=name, fpr=PAPER_FPR).bytes / 1e6
        work = f"`{name}`, {keys:,} keys at {PAPER_FPR}"
        rows.append(Row(work, "MB", megabytes, f"{limit} MB for 2^24", limit * keys / (1 << 24)))
    return rows


def emails(party: Party, start: int, stop: int) -> str:
    """Made as they are read, so that the database itself holds none."""
    series = f"generate_series({start}, {stop - 1})"
    numbers = f"{series} g(n)" if party.engine == "duckdb" else f"(SELECT {series} AS n) g"
    return f"SELECT 'user' || n || '@example.com' AS email FROM {numbers}"


def publish(pair: Pair, keys: int, **options: object) -> Sample:
    source = emails(pair.publisher, 0, keys)
    with timed(pair.publisher) as sample:
        row = pair.publish(source, "customers", 1 << 40, replace=True, **options)
    sample.bytes = row["filter_bytes"]
    return sample


def check(pair: Pair, start: int, stop: int, expected: int) -> Sample:
    with timed(pair.publisher, pair.querier) as sample:
        found = pair.count(emails(pair.querier, start, stop))
    if found != expected:
        raise BenchError(f"psi.count found {found} keys of {expected}")
    return sample
