"""Protocol `circuit`, from CSV files to cells, beside a peer's bare intersection."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import duckdb

from bench.measure import BenchError, Row, Sample, against_peer, number, timed
from bench.peers import secretflow
from bench.sections.kernel import microseconds_per_key
from bench.workload import Workload
from tests.harness import DuckDbParty, Pair, Proxy, literal
from tests.harness.memory import MIB, memory_of
from tests.harness.party import call_sql

LIMIT_MIB = 256
ROUND_TRIP_SECONDS = 0.08
EMAIL = "'user' || {} || '@example.com' AS email"
CELLS = {"group_by": "region", "sum": "revenue", "max_value": "500.00"}
PLAIN = """SELECT campaign::text, region::text, count(DISTINCT email), [sum(revenue::decimal(6, 2))]
FROM ({}) GROUP BY ALL"""


@dataclass
class Case:
    """Two files, what each side says of its own, and the rows that plain SQL gives."""

    name: str
    theirs: Path
    ours: Path
    plain: str
    publish: dict[str, Any] = field(default_factory=dict)
    ask: dict[str, object] = field(default_factory=dict)


@dataclass
class Measured:
    # Publishing and one query.
    whole: Sample
    planned_bytes: int
    keys: int
    memory_mib: float


def count(workload: Workload) -> list[Row]:
    pair = start(workload, "circuit-count")
    theirs, ours = workload.files
    case = counting("circuit, count", theirs, ours)
    small = run(workload, pair, case, workload.runs)
    peer = bare_join(workload, pair, "rr22", theirs, ours, "SecretFlow RR22, unequal sets")

    many = write(pair, "many", f"SELECT {EMAIL.format('n')}", 10 * workload.publisher_keys)
    large = run(workload, pair, counting("circuit, count of ten times as many", many, ours), 1)
    work = f"Count {workload.querier_keys:,} keys in {workload.publisher_keys:,}"
    return [
        against_peer(work, small.whole, 1, "SecretFlow RR22", peer),
        against_plan(small),
        *ten_times("the publisher's keys", large, small),
    ]


def cells(workload: Workload) -> list[Row]:
    pair, keys = start(workload, "circuit-cells"), workload.publisher_keys
    case = grouped(pair, "circuit, cells", keys, keys)
    large = run(workload, pair, case, workload.runs)
    peer = bare_join(workload, pair, "ecdh", case.theirs, case.ours, "SecretFlow ECDH")
    tenth = grouped(pair, "circuit, cells of a tenth", keys, keys // 10)
    small = run(workload, pair, tenth, workload.runs)
    far = run(workload, pair, tenth, workload.runs, ROUND_TRIP_SECONDS).whole.wall_seconds
    near = small.whole.wall_seconds

    work = f"16 x 64 cells and a sum, {keys:,} keys a side"
    row = against_peer(work, large.whole, 1, "SecretFlow ECDH", peer)
    return [
        scaled(row, work, 1.5),
        scaled(row, "The same, the aim", 0.75),
        against_plan(large),
        against_design(large, 11_800, 33 * keys),
        *ten_times("the querier's keys", large, small),
        Row(
            "A tenth, 80 ms round trip",
            "wall s",
            far,
            f"1.2x loopback ({number(near)})",
            1.2 * near,
        ),
    ]


def last_touch(workload: Workload) -> list[Row]:
    pair = start(workload, "circuit-time")
    impressions, orders = workload.scaled(10**7), workload.scaled(10**5)
    people = impressions // 8
    time = "TIMESTAMP '2026-03-01' + to_seconds((hash(n, {}) % (91 * 86400))::bigint) AS t"
    seen = f"SELECT {EMAIL.format(f'n % {people}')}, hash(n) % 16 AS campaign, {time.format(1)}"
    sales = f"{sales_of(people - orders // 2)}, {time.format(2)}"
    theirs, ours = write(pair, "seen", seen, impressions), write(pair, "sales", sales, orders)
    tick = "date_trunc('minute', {}.t)".format
    credited = f"""FROM {literal(theirs)} i JOIN {literal(ours)} o USING (email)
        WHERE {tick("o")} > {tick("i")} AND {tick("o")} <= {tick("i")} + INTERVAL 7 days
        QUALIFY row_number() OVER (PARTITION BY email ORDER BY i.t DESC, campaign::text) = 1"""
    period = {"period_start": "2026-03-01", "period_end": "2026-05-31"}
    publish = {"group_by": "campaign", "event_time": "t", "lookback": "7 days", **period}
    plain, ask = PLAIN.format(credited), {**CELLS, "event_time": "t"}
    measured = run(
        workload,
        pair,
        Case("circuit, last touch", theirs, ours, plain, {**publish}, {**ask}),
        workload.runs,
    )

    distinct = write(pair, "people", f"SELECT {EMAIL.format('n')}", people)
    peer = bare_join(workload, pair, "ecdh", distinct, ours, "SecretFlow ECDH, unequal sets")
    alone = microseconds_per_key(workload, "circuit")
    work = f"Last touch, {impressions:,} impressions and {orders:,} orders"
    target = f"3x their AES ({number(alone['aes'])})"
    return [
        against_peer(work, measured.whole, 1, "SecretFlow ECDH", peer),
        against_plan(measured),
        against_design(measured, 30_000, 172 * people),
        Row("The same, memory", "MiB", measured.memory_mib, "`psi_memory_limit`", LIMIT_MIB),
        Row("Its circuits alone", "µs/key", alone["circuits"], target, 3 * alone["aes"]),
    ]


def start(workload: Workload, name: str) -> Pair:
    pair = workload.start_pair(DuckDbParty, name)
    pair.publisher.call("stop")
    for party in pair.publisher, pair.querier:
        party.configure("memory_limit", f"{LIMIT_MIB}MiB")
    pair.serve()
    return pair


def write(pair: Pair, name: str, select: str, rows: int) -> Path:
    """A third database writes it, so that neither party's memory grows before it is measured."""
    path = pair.publisher.folder.parent / f"{name}-{rows}.csv"
    with duckdb.connect() as plain:
        plain.execute(
            f"COPY ({select} FROM range({rows}) t(n) ORDER BY hash(n)) TO {literal(path)}"
        )
    return path


def sales_of(first: int) -> str:
    revenue = "(n % 9973 / 100)::decimal(6, 2) AS revenue"
    return f"SELECT {EMAIL.format(f'(n + {first})')}, hash(n, 3) % 64 AS region, {revenue}"


def counting(name: str, theirs: Path, ours: Path) -> Case:
    join = f"FROM {literal(theirs)} JOIN {literal(ours)} USING (email)"
    return Case(name, theirs, ours, f"SELECT NULL, NULL, count(*), [] {join}")


def grouped(pair: Pair, name: str, their_keys: int, our_keys: int) -> Case:
    theirs = write(pair, "seen", f"SELECT {EMAIL.format('n')}, n % 16 AS campaign", their_keys)
    ours = write(pair, "sales", sales_of(their_keys - our_keys // 2), our_keys)
    plain = PLAIN.format(f"FROM {literal(theirs)} JOIN {literal(ours)} USING (email)")
    return Case(name, theirs, ours, plain, {"group_by": "campaign"}, {**CELLS})


def run(workload: Workload, pair: Pair, case: Case, runs: int, round_trip: float = 0) -> Measured:
    with duckdb.connect() as plain:
        expected = sorted(plain.execute(case.plain).fetchall())
    arguments = "bigco.customers", str(case.ours)
    query = call_sql("aggregate", *arguments, key="email", **case.ask)
    query = query.replace("*", "publisher_group, querier_group, matches, sums", 1)
    samples = []
    with memory_of(pair.publisher) as first_side, memory_of(pair.querier) as second_side:
        for _ in range(runs):
            with Proxy(pair.port, delay=round_trip / 2) as proxy:
                pair.route(proxy.port)
                pair.publisher.sql(call_sql("unpublish", "customers", if_exists=True))
                with timed(pair.publisher, pair.querier) as sample:
                    pair.publish(
                        str(case.theirs), max_keys=1 << 40, reveal="aggregate", **case.publish
                    )
                    pair.publisher.call("grant", "customers", "acme", min_count=0)
                    found = pair.querier.sql(f"{query} WHERE matches > 0")
            if sorted(found) != expected:
                raise BenchError(f"{case.name} differs from plain SQL")
            sample.bytes = proxy.total_bytes
            samples.append(sample)
    pair.route(pair.port)
    plan = pair.querier.call("plan", *arguments, key="email", **case.ask)
    growth = max(max(side) - side[0] for side in (first_side, second_side)) / MIB
    name = f"{case.name}, far apart" if round_trip else case.name
    return Measured(workload.best(name, samples), plan["bytes"], plan["keys"], growth)


def bare_join(
    workload: Workload, pair: Pair, protocol: str, theirs: Path, ours: Path, name: str
) -> Sample | None:
    if not workload.with_peers:
        return None
    folders = [pair.publisher.folder.parent / f"{protocol}{n}" for n in range(workload.runs)]
    runs = [secretflow.run_balanced(protocol, theirs, ours, folder) for folder in folders]
    with duckdb.connect() as plain:
        join = f"SELECT email FROM {literal(theirs)} JOIN {literal(ours)} USING (email) ORDER BY 1"
        common = [email for (email,) in plain.execute(join).fetchall()]
    if any(sorted(run.matches) != common for run in runs):
        raise BenchError(f"{name} differs from a plain join")
    return workload.best(name, [run.samples[protocol] for run in runs])


def scaled(row: Row, work: str, factor: float) -> Row:
    return Row(
        work, row.unit, row.figure, f"{factor}x {row.target}", row.limit and factor * row.limit
    )


def against_plan(measured: Measured) -> Row:
    off = 100 * abs(measured.whole.bytes / measured.planned_bytes - 1)
    return Row("The same, bytes", "% off", off, f"5% of `psi.plan` ({measured.planned_bytes:,})", 5)


def against_design(measured: Measured, bytes_a_key: int, store_bytes: int) -> Row:
    design = (bytes_a_key * measured.keys + store_bytes) / 1e6
    target = f"1.1x the design ({number(design)})"
    return Row("The same, on the wire", "MB", measured.whole.bytes / 1e6, target, 1.1 * design)


def ten_times(what: str, large: Measured, small: Measured) -> list[Row]:
    seconds = small.whole.cpu_seconds
    return [
        Row(
            f"Ten times {what}",
            "CPU s",
            large.whole.cpu_seconds,
            f"11x ({number(seconds)})",
            11 * seconds,
        ),
        Row("The same, memory", "MiB", large.memory_mib, "`psi_memory_limit`", LIMIT_MIB),
    ]
