"""The light aggregate of two large sets, beside a peer's bare intersection of the same keys."""

from bench.measure import BenchError, Row, Sample, against_peer, timed
from bench.peers import secretflow
from bench.workload import Workload
from tests.harness import DuckDbParty, literal
from tests.harness.memory import MIB, memory_of

GROUPS = 20
LIMIT_MIB = 128
LIGHT = "protocol := 'oprf'"


def measure(workload: Workload) -> list[Row]:
    pair, keys = workload.start_pair(DuckDbParty, "aggregate"), workload.publisher_keys
    seen, sales = workload.folder / "seen.csv", workload.folder / "sales.csv"
    for path, first, column in [
        (seen, 0, f"n % {GROUPS} AS campaign"),
        (sales, keys // 2, "(n % 9973 / 100)::decimal(6, 2) AS revenue"),
    ]:
        rows = f"FROM range({first}, {first + keys}) t(n) ORDER BY hash(n)"
        table = f"SELECT 'user' || n || '@example.com' AS email, {column} {rows}"
        pair.publisher.sql(f"COPY ({table}) TO {literal(path)}")
    join = f"FROM {literal(seen)} JOIN {literal(sales)} USING (email)"
    totals = "SELECT campaign::text, count(*), [sum(revenue::decimal(6, 2))]"
    expected = sorted(pair.publisher.sql(f"{totals} {join} GROUP BY 1"))

    options = {"reveal": "aggregate", "group_by": "campaign", "protocol": "oprf"}
    pair.publish(str(seen), "customers", 1 << 40, **options)
    pair.publisher.call("stop")
    for party in pair.publisher, pair.querier:
        party.configure("memory_limit", f"{LIMIT_MIB}MiB")
    pair.serve()
    arguments = f"'bigco.customers', {literal(sales)}, key := 'email', sum := 'revenue'"
    query = f"SELECT publisher_group, matches, sums FROM psi.aggregate({arguments}, {LIGHT})"
    samples = []
    with memory_of(pair.publisher) as first_side, memory_of(pair.querier) as second_side:
        for _ in range(workload.runs):
            with timed(pair.publisher, pair.querier) as sample:
                found = pair.querier.sql(query)
            if sorted(found) != expected:
                raise BenchError("psi.aggregate differs from a plain join and GROUP BY")
            samples.append(sample)
    growth = max(max(side) - side[0] for side in (first_side, second_side)) / MIB

    peer: Sample | None = None
    if workload.with_peers:
        folders = [workload.folder / f"ecdh{n}" for n in range(workload.runs)]
        runs = [secretflow.run_balanced("ecdh", seen, sales, folder) for folder in folders]
        common = sorted(email for (email,) in pair.publisher.sql(f"SELECT email {join}"))
        if any(sorted(run.matches) != common for run in runs):
            raise BenchError("SecretFlow's ECDH differs from a plain join")
        peer = workload.best("SecretFlow ECDH, beside oprf", [run.samples["ecdh"] for run in runs])
    work = f"`psi.aggregate` by `oprf`, {keys:,} keys a side"
    return [
        against_peer(work, workload.best("aggregate", samples), 1, "SecretFlow ECDH", peer),
        Row("The same, memory", "MiB", growth, "`psi_memory_limit`", LIMIT_MIB),
    ]
