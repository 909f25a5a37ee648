"""`psi.join`, from a CSV file to a CSV file, with the filter already downloaded."""

from bench.measure import Row, Sample, against_peer, timed
from bench.workload import Workload
from tests.harness import Proxy, literal

BYTES_PER_KEY = 66
FIXED_BYTES = 16 * 1024


def measure(workload: Workload) -> list[Row]:
    workload.best("join, downloading the filter", [join(workload)])
    samples = [join(workload) for _ in range(workload.runs)]
    ours = workload.best("join, filter cached", samples)

    factor = 4.5 if workload.kernel == "ifma" else 3
    work = f"`psi.join`, {workload.querier_keys:,} keys"
    return [
        against_peer(work, ours, factor, "SecretFlow online", workload.secretflow.get("online")),
        Row(
            "The same, on the wire",
            "bytes",
            max(sample.bytes for sample in samples),
            f"{BYTES_PER_KEY} bytes a key + 16 KiB",
            BYTES_PER_KEY * workload.querier_keys + FIXED_BYTES,
        ),
    ]


def join(workload: Workload) -> Sample:
    pair = workload.published_pair
    output = workload.folder / "matches.csv"
    statement = f"COPY ({pair.join_sql(workload.sources[1])}) TO {literal(output)} (HEADER false)"
    # A new proxy forces a new connection, so every sample pays for its TLS handshake.
    with Proxy(pair.port) as proxy:
        pair.route(proxy.port)
        with timed(pair.publisher, pair.querier) as sample:
            pair.querier.sql(statement)
        pair.route(pair.port)
    sample.bytes = proxy.total_bytes
    workload.check("psi.join", output.read_text().splitlines())
    return sample
