"""The protocols without a filter, from `publish` to result rows, and what `advise` says of them."""

from bench import trial
from bench.measure import Row, Sample, against_peer, cheapest, number, reported
from bench.peers import secretflow
from bench.trial import Sets
from bench.workload import Workload

MIB = 1 << 20
SMALL = 256


def measure(workload: Workload) -> list[Row]:
    large = Sets(workload.publisher_keys, workload.publisher_keys, workload.folder)
    small = Sets(SMALL, SMALL, workload.folder)
    medium = Sets(workload.scaled(1 << 16), workload.scaled(1 << 16), workload.folder)
    fast, low = (trial.best(workload, name, large).whole for name in ("spot_fast", "spot_low"))
    poly, peer = trial.best(workload, "poly_dh", small), rr22(workload, large)
    share, peak = large.querier_keys / MIB, peer.peak_bytes / MIB if peer else None

    work = f"{large.querier_keys:,} keys a side"
    rows = [
        against_peer(f"`spot_fast`, {work}", fast, 1, "SecretFlow RR22", peer),
        against_peer("The same, the aim", fast, 2, "SecretFlow RR22", peer),
        Row("The same, memory", "MiB", fast.peak_bytes / MIB, "SecretFlow RR22", peak),
        Row("The same, the aim", "MiB", fast.peak_bytes / MIB, "1/2 of that", peak and peak / 2),
        Row("The same, on the wire", "MiB", fast.bytes / MIB, "77 MiB for 2^20", 77 * share),
        Row(
            f"`spot_low`, {work}",
            "CPU s",
            low.cpu_seconds,
            f"15x `spot_fast` ({number(fast.cpu_seconds)})",
            15 * fast.cpu_seconds,
        ),
        Row("The same, on the wire", "MiB", low.bytes / MIB, "64 MiB for 2^20", 64 * share),
        reported("The same, memory", "MiB", low.peak_bytes / MIB),
        Row(
            f"`poly_dh`, {SMALL} keys a side",
            "bytes",
            poly.payload_bytes,
            "32 bytes a key + 1 KiB",
            64 * SMALL + 1024,
        ),
        *crossovers(workload),
    ]
    for protocol, sets, sample in [
        ("spot_fast", large, fast),
        ("spot_low", large, low),
        ("poly_dh", small, poly.whole),
        ("poly_dh", medium, trial.best(workload, "poly_dh", medium).whole),
        ("oprf", medium, trial.best(workload, "oprf", medium).whole),
    ]:
        rows += trial.against_advice(workload, protocol, sets, sample)
    return rows


def rr22(workload: Workload, sets: Sets) -> Sample | None:
    if not workload.with_peers:
        return None
    if "SecretFlow RR22" in workload.samples:
        return cheapest(workload.samples["SecretFlow RR22"])
    files, samples = (sets.file("customers"), sets.file("leads")), []
    for number_of_run in range(workload.runs):
        run = secretflow.run_balanced("rr22", *files, workload.folder / f"rr22-{number_of_run}")
        sets.check("SecretFlow's RR22", run.matches)
        samples.append(run.samples["rr22"])
    return workload.best("SecretFlow RR22", samples)


def crossovers(workload: Workload) -> list[Row]:
    """The largest equal sets, of the powers of two, up to which `poly_dh` costs less than both."""
    largest = {"cpu_seconds": 0, "bytes": 0}
    for keys in (1 << power for power in range(6, 16)):
        sets = Sets(keys, keys, workload.folder)
        poly, *spot = (
            trial.best(workload, name, sets).whole for name in ("poly_dh", "spot_fast", "spot_low")
        )
        for figure, last in largest.items():
            if keys == max(64, 2 * last) and all(
                getattr(poly, figure) < getattr(each, figure) for each in spot
            ):
                largest[figure] = keys
    return [
        reported("`poly_dh` takes less CPU than SpOT up to", "keys a side", largest["cpu_seconds"]),
        reported("`poly_dh` sends less than SpOT up to", "keys a side", largest["bytes"]),
    ]
