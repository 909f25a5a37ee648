"""What SQL, storage and the network add to the time of the bare kernel, on each engine."""

from bench.measure import Row, Sample, number, reported
from bench.plot import bars
from bench.sections.kernel import fastest_backend, microseconds_per_key
from bench.sections.postgres import publish_and_join
from bench.workload import Workload
from tests.harness import Pair

ALLOWANCE = 1.2
ENGINES = {"duckdb": "DuckDB", "postgres": "PostgreSQL"}
LIBRARIES = {"libsodium": "libsodium", "dalek": "curve25519-dalek"}
BACKENDS = {"portable": "Kernel, fallback", "avx2": "Kernel, AVX2", "ifma": "Kernel, IFMA"}


def measure(workload: Workload) -> list[Row]:
    times = microseconds_per_key(workload, "bench")
    calls = microseconds_per_key(workload, "bench", "--operations")
    backend = fastest_backend(times)
    query = sum(calls[f"{backend} {call}"] for call in ("blind", "evaluate", "unblind", "finalize"))
    drawn = {label: times[name] for name, label in (LIBRARIES | BACKENDS).items() if name in times}

    keys = workload.publisher_keys
    bare = microseconds_per_key(workload, "bench", "--sustained", str(keys))[backend]
    drawn[f"The same, {keys:,} keys"] = bare

    rows = [
        Row(
            work,
            "µs/key",
            times.get("avx2"),
            f"1/{share} of {name} ({number(other)})",
            other / share,
            missing="no AVX2 here",
        )
        for work, share, name, other in [
            (BACKENDS["avx2"], 1.4, "the fallback", times["portable"]),
            ("The same", 3, "libsodium", times["libsodium"]),
        ]
    ]
    for engine, pair in workload.table_pairs.items():
        name = ENGINES[engine]
        publishing, joining = zip(*(run(workload, pair) for _ in range(workload.runs)), strict=True)
        publish = workload.best(f"{engine}, publish on 1 thread", [*publishing]).cpu_seconds
        join = workload.best(f"{engine}, join on 1 thread", [*joining]).cpu_seconds
        each = drawn[f"psi.publish, {name}"] = 1e6 * publish / keys
        target = f"{ALLOWANCE}x the kernel on as many keys ({number(bare)})"
        rows += [
            Row(f"`psi.publish` on {name}", "µs/key", each, target, ALLOWANCE * bare),
            reported("The same, over the kernel's best round", "x", each / times[backend]),
            reported(
                f"`psi.join` on {name}, over the kernel's best {number(query)} µs/key",
                "x",
                1e6 * join / workload.querier_keys / query,
            ),
        ]
    workload.plots["masking.svg"] = bars("CPU time to mask a key, in µs", drawn)
    return rows


def run(workload: Workload, pair: Pair) -> tuple[Sample, Sample]:
    """On one thread, like the kernel: cores that share their units slow each other down."""
    use_threads(pair, 1)
    samples = publish_and_join(workload, pair)
    use_threads(pair, 0)
    return samples


def use_threads(pair: Pair, threads: int) -> None:
    pair.publisher.sql("SELECT * FROM psi.stop()")
    for party in pair.publisher, pair.querier:
        party.configure("threads", threads)
    pair.serve()
