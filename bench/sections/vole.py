"""`vole` beside SecretFlow's RR22, and at warehouse scale."""

from bench import trial
from bench.measure import Row, Sample, against_peer, number, timed
from bench.sections.large import check, publish
from bench.sections.one_off import rr22
from bench.trial import Sets
from bench.workload import Workload
from tests.harness import DuckDbParty, Pair
from tests.harness.memory import MIB, memory_of


def measure(workload: Workload) -> list[Row]:
    keys = workload.publisher_keys
    sets = Sets(keys, keys, workload.folder)
    ours, peer = trial.best(workload, "vole", sets).whole, rr22(workload, sets)
    return [
        against_peer(f"`vole`, {keys:,} keys a side", ours, 4, "SecretFlow RR22", peer),
        against_peer("The same, the aim", ours, 8, "SecretFlow RR22", peer),
        Row("The same, on the wire", "MB", ours.bytes / 1e6, "33 MB for 2^20", 33 * keys / MIB),
        *trial.against_advice(workload, "vole", sets, ours),
    ]


def large(workload: Workload) -> list[Row]:
    pair, small = workload.start_pair(DuckDbParty, "large-vole"), workload.publisher_keys
    keys = workload.scaled(10**8)
    base = workload.best(f"vole, {small} a side", [join(pair, small) for _ in range(3)])
    with memory_of(pair.publisher) as theirs, memory_of(pair.querier) as ours:
        sample = workload.best(f"vole, {keys} a side", [join(pair, keys)])
    each = 1e6 * base.cpu_seconds / small
    target = f"1.5x that at {small:,} ({number(each)})"
    return [
        Row(
            f"`vole`, {keys:,} keys a side",
            "µs/key",
            1e6 * sample.cpu_seconds / keys,
            target,
            1.5 * each,
        ),
        Row("The same, memory of a side", "MiB", max(*theirs, *ours) / MIB, "1 GiB", 1024),
    ]


def join(pair: Pair, keys: int) -> Sample:
    with timed(pair.publisher, pair.querier) as sample:
        publish(pair, keys, protocol="vole")
        check(pair, keys // 2, keys // 2 + keys, keys - keys // 2)
    return sample
