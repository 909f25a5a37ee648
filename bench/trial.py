"""One protocol from `publish` to the result rows, between two new databases."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb

from bench.measure import BenchError, Row, Sample, number, timed
from bench.workload import Workload, read_csv
from tests.harness import DuckDbParty, Pair, Proxy, literal
from tests.harness.memory import peak_bytes
from tests.harness.party import call_sql

LOOPBACK_MBPS = 10_000


@dataclass(frozen=True)
class Sets:
    """Two CSV files of addresses in random order. Half of the smaller are in both."""

    publisher_keys: int
    querier_keys: int
    folder: Path

    def file(self, name: str) -> Path:
        path = self.folder / f"{name}-{self.publisher_keys}-{self.querier_keys}.csv"
        first = self.publisher_keys - min(self.publisher_keys, self.querier_keys) // 2
        start, count = (
            (0, self.publisher_keys) if name == "customers" else (first, self.querier_keys)
        )
        if not path.exists():
            rows = f"FROM range({start}, {start + count}) t(n) ORDER BY hash(n)"
            duckdb.execute(
                f"COPY (SELECT 'user' || n || '@example.com' AS email {rows}) TO {literal(path)}"
            )
        return path

    def check(self, system: str, found: list[str]) -> None:
        join = " JOIN ".join(f"({read_csv(self.file(name))})" for name in ("customers", "leads"))
        plain = duckdb.execute(f"SELECT email FROM {join} USING (email)").fetchall()
        if sorted(found) != sorted(email for (email,) in plain):
            raise BenchError(
                f"{system} differs from a plain join: {len(found)} rows for {len(plain)}"
            )


@dataclass
class Trial:
    whole: Sample
    publish: Sample
    # With the filter downloaded, if there is one, and the querier's share of that.
    online: Sample
    querier: Sample
    # What the publisher's audit counts of the last query.
    payload_bytes: int
    filter_bytes: int


def run(
    workload: Workload,
    protocol: str,
    sets: Sets,
    mbps: float = 0,
    again: bool = False,
    **options: Any,
) -> Trial:
    """With `again`, `online` is a second query. Otherwise it is the first, with its download."""
    folder, output = workload.folder / "trial", workload.folder / "matches.csv"
    customers, leads = (read_csv(sets.file(name)) for name in ("customers", "leads"))
    parties = DuckDbParty(folder / "bigco"), DuckDbParty(folder / "acme")
    try:
        for party in parties:
            party.open()
        pair = Pair(*parties)
        join = (
            f"COPY ({pair.join_sql(leads, protocol=protocol)}) TO {literal(output)} (HEADER false)"
        )
        with Proxy(pair.port, mbps=mbps) as proxy:
            pair.route(proxy.port)
            with timed(*parties) as whole:
                with timed(*parties) as publish:
                    published = pair.publish(
                        customers, protocol=protocol, max_keys=1 << 40, **options
                    )
                with timed(*parties) as online, timed(pair.querier) as querier:
                    pair.querier.sql(join)
            whole.bytes = online.bytes = proxy.total_bytes
            if again:
                with timed(*parties) as online, timed(pair.querier) as querier:
                    pair.querier.sql(join)
                online.bytes = proxy.total_bytes - whole.bytes
        whole.peak_bytes = sum(peak_bytes(pid) for party in parties for pid in party.pids())
        audit = "SELECT bytes_sent + bytes_received FROM psi.audit WHERE operation = 'join'"
        payload = pair.publisher.sql(audit)[-1][0]
    finally:
        for party in parties:
            party.close()
        shutil.rmtree(folder)
    sets.check(protocol, output.read_text().splitlines())
    return Trial(whole, publish, online, querier, payload, published["filter_bytes"])


def best(
    workload: Workload, protocol: str, sets: Sets, again: bool = False, **options: Any
) -> Trial:
    trials = [run(workload, protocol, sets, 0, again, **options) for _ in range(workload.runs)]
    name = f"{protocol}, {sets.querier_keys} in {sets.publisher_keys}"
    workload.best(name, [trial.whole for trial in trials])
    return min(trials, key=lambda trial: trial.whole.cpu_seconds)


def advice(
    workload: Workload, sets: Sets, mbps: float = LOOPBACK_MBPS
) -> dict[str, dict[str, Any]]:
    sql = call_sql("advise", sets.publisher_keys, sets.querier_keys, mbps=mbps)
    return {row["protocol"]: row for row in workload.pair.querier.records(sql)}


def against_advice(workload: Workload, protocol: str, sets: Sets, measured: Sample) -> list[Row]:
    advised = advice(workload, sets)[protocol]
    work = f"`advise`, `{protocol}`, {sets.querier_keys:,} in {sets.publisher_keys:,}"
    ratio, wall = advised["seconds"] / measured.wall_seconds, number(measured.wall_seconds)
    error = 100 * abs(advised["bytes"] / measured.bytes - 1)
    return [
        Row(
            f"{work}: {advised['seconds']:g} s",
            "x off",
            max(ratio, 1 / ratio),
            f"2x of {wall} s",
            2,
        ),
        Row("The same, bytes", "% off", error, f"10% of {measured.bytes:,}", 10),
    ]
