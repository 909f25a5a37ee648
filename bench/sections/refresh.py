"""`psi.refresh` after 1% of the keys were replaced, and what the querier then downloads."""

from bench.measure import BenchError, Row, Sample, number, timed
from bench.workload import Workload
from tests.harness import Proxy

CPU_SHARE = 0.2
DOWNLOAD_SHARE = 0.03


def measure(workload: Workload) -> list[Row]:
    runs = [run(workload) for _ in range(workload.runs)]
    publish = workload.best("publish, before a refresh", [each[0] for each in runs])
    refresh = workload.best("refresh", [each[1] for each in runs])
    return [
        Row(
            "`psi.refresh`, 1% of the keys replaced",
            "CPU s",
            refresh.cpu_seconds,
            f"{CPU_SHARE:.0%} of a publish ({number(publish.cpu_seconds)})",
            CPU_SHARE * publish.cpu_seconds,
        ),
        Row(
            "The same, downloaded",
            "bytes",
            refresh.bytes,
            f"{DOWNLOAD_SHARE:.0%} of the filter ({publish.bytes:,})",
            DOWNLOAD_SHARE * publish.bytes,
        ),
    ]


def run(workload: Workload) -> tuple[Sample, Sample]:
    pair, keys = workload.pair, workload.publisher_keys
    changed, last = keys // 100, f"SELECT 'user{keys}@example.com' AS email"
    for name, shift in ("before", 0), ("after", changed):
        pair.publisher.sql(f"DROP TABLE IF EXISTS {name}")
        pair.publisher.create_emails(name, range(shift, keys + shift))
    with timed(pair.publisher) as publish:
        publish.bytes = pair.publish("before", "nightly", replace=True)["filter_bytes"]
    found = [pair.count(last, "nightly")]
    with timed(pair.publisher) as refresh:
        row = pair.publisher.call("refresh", "nightly", "after")
    with Proxy(pair.port) as proxy:
        pair.route(proxy.port)
        found.append(pair.count(last, "nightly"))
        pair.route(pair.port)
    refresh.bytes = proxy.total_bytes
    if (row["added"], row["removed"], found) != (changed, changed, [0, 1]):
        raise BenchError(f"the refresh went wrong: {row}, {found}")
    return publish, refresh
