"""The other protocols with lasting tags, each against its own target."""

from bench import trial
from bench.measure import Row, number, reported
from bench.sections.kernel import microseconds_per_key
from bench.trial import Sets
from bench.workload import Workload

# What the publisher sends for a key beside the gates' two rows of 16 bytes, and receives for it.
OTHER_CIRCUIT_BYTES = 16 * (2 + 128) + 16 * 128


def measure(workload: Workload) -> list[Row]:
    libsodium = microseconds_per_key(workload, "bench")["libsodium"]
    masking = microseconds_per_key(workload, "masking")

    large = Sets(workload.scaled(1 << 22), 6, workload.folder)
    slow, fast = (trial.run(workload, name, large) for name in ("oprf", "garbled_aes"))
    workload.best("oprf, publish 2^22", [slow.publish])
    workload.best("garbled_aes, publish 2^22", [fast.publish])

    sets = Sets(workload.scaled(1 << 16), workload.querier_keys, workload.folder)
    few = Sets(workload.scaled(1 << 11), workload.scaled(1 << 10), workload.folder)
    cases = {
        "oprf": sets,
        "oprf_gls254": sets,
        "rsa": few,
        "dh": sets,
        "naor_reingold": sets,
        "garbled_aes": sets,
    }
    trials = {name: trial.best(workload, name, each, again=True) for name, each in cases.items()}
    gates = (trials["garbled_aes"].payload_bytes / sets.querier_keys - OTHER_CIRCUIT_BYTES) / 32
    online, work = (
        trials["oprf"].online.cpu_seconds,
        f"`garbled_aes`, publish {large.publisher_keys:,} keys",
    )

    rows = [
        Row(
            "`oprf_gls254`, masking",
            "µs/key",
            masking["oprf_gls254"],
            f"1/5 of libsodium ({number(libsodium)})",
            libsodium / 5,
        ),
        Row(
            "`naor_reingold`, masking",
            "µs/key",
            masking["naor_reingold"],
            "`oprf`",
            masking["oprf"],
        ),
        reported("`rsa`, masking", "µs/key", masking["rsa"]),
        Row(
            work,
            "CPU s",
            fast.publish.cpu_seconds,
            f"1/5 of `oprf` ({number(slow.publish.cpu_seconds)})",
            slow.publish.cpu_seconds / 5,
        ),
        Row("`garbled_aes`, a key's bytes would hold", "AND gates", gates, "6,400", 6400),
        Row(
            f"`dh`, online, {sets.querier_keys:,} keys",
            "CPU s",
            trials["dh"].online.cpu_seconds,
            "`oprf`",
            online,
        ),
    ]
    for name, each in cases.items():
        rows.append(
            reported(
                f"`{name}`, the querier's share",
                "µs/key",
                1e6 * trials[name].querier.cpu_seconds / each.querier_keys,
            )
        )
    for name, each in list(cases.items())[1:]:
        rows += trial.against_advice(workload, name, each, trials[name].whole)
    return rows
