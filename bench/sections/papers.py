"""The papers' own tables, with our figures beside theirs. Each is from one run."""

from bench import trial
from bench.measure import BenchError, Row, Sample, number, timed
from bench.trial import Sets
from bench.workload import Workload
from tests.harness import DuckDbParty, Pair, Proxy

KISS_KEYS = 1 << 20
KISS_QUERY = 1 << 10

# Kiss et al., tables 3 and 5, at a false-positive rate of 1e-9. In ms: base phase, encryption and
# filter, a key online. In KB: base phase, set-up, a key online, an update.
KISS = {
    "rsa": (56, 3_441_906 + 767, 7.38, 0, 5521, 0.5, 0.031),
    "dh": (1, 1_325_400 + 648, 2.91, 0, 36_352, 0.1, 0.031),
    "naor_reingold": (119, 758_400 + 767, 10.82, 4201, 5521, 4.0, 0.031),
    "garbled_aes": (1312, 70 + 767, 2.49, 181_482, 5521, 4.0, 0.016),
}

# Resende and Aranha's table 1, by the server's size: MB, and seconds to preprocess.
PREPROCESSING = {16: (0.19, 1.30), 20: (3.00, 20.78), 24: (48.00, 333.62)}
# Their table 2, by both sizes: MB, and seconds on a LAN and at 100, 10 and 1 Mbit/s with 80 ms.
ONLINE = {
    (16, 5535): (0.34, 0.33, 0.82, 0.99, 3.93),
    (16, 11041): (0.67, 0.66, 1.29, 1.64, 7.57),
    (20, 5535): (0.34, 0.34, 0.83, 1.00, 3.97),
    (20, 11041): (0.67, 0.67, 1.31, 1.65, 7.59),
    (24, 5535): (0.34, 0.54, 1.04, 1.21, 4.31),
    (24, 11041): (0.67, 0.87, 1.52, 1.86, 7.81),
}


def kiss(workload: Workload) -> list[Row]:
    table = [
        [
            "Protocol",
            "Set-up, ms",
            "Set-up, KB",
            "A key online, ms",
            "A key online, KB",
            "A key's update, KB",
        ]
    ]
    for protocol, (base, masking, online, base_kb, setup_kb, online_kb, update_kb) in KISS.items():
        keys = workload.scaled(KISS_KEYS // 64 if protocol == "rsa" else KISS_KEYS)
        sets, scale = Sets(keys, KISS_QUERY, workload.folder), KISS_KEYS / keys
        ours = trial.run(workload, protocol, sets, again=True, filter="bloom", fpr=1e-9)
        setup_seconds = ours.whole.cpu_seconds - ours.online.cpu_seconds
        table.append(
            [
                f"`{protocol}`",
                beside(1000 * setup_seconds * scale, masking),
                beside(ours.filter_bytes * scale / 1024, setup_kb),
                beside(1000 * ours.online.cpu_seconds / KISS_QUERY, online + base / KISS_QUERY),
                beside(ours.online.bytes / 1024 / KISS_QUERY, online_kb + base_kb / KISS_QUERY),
                beside(update_bytes(workload, protocol) / 1024, update_kb),
            ]
        )
    workload.tables.append(table)
    return []


def update_bytes(workload: Workload, protocol: str) -> float:
    """What one more added key adds to a delta, in a small dataset."""
    pair, sizes = workload.pair, []
    pair.publish(
        emails(0, 2048), "updated", protocol=protocol, filter="bloom", fpr=1e-9, replace=True
    )
    downloaded = "SELECT sum(bytes_sent) FROM psi.audit WHERE operation = 'download'"
    for keys in 2048, 2049, 2049 + 21:
        pair.publisher.call("refresh", "updated", emails(0, keys))
        if pair.count(emails(keys - 1, keys + 1), "updated", protocol=protocol) != 1:
            raise BenchError(f"{protocol} is wrong after a refresh")
        sizes.append(pair.publisher.value(downloaded))
    return float(sizes[2] - 2 * sizes[1] + sizes[0]) / 20


def resende_aranha(workload: Workload) -> list[Row]:
    speeds = [0, 100, 10, 1]
    links = ["LAN, s", "100 Mbit/s, s", "10 Mbit/s, s", "1 Mbit/s, s"]
    offline, online = (
        [["Keys", "Filter, MB", "Preprocessing, s"]],
        [["Keys", "Asked", "MB", *links]],
    )
    pair = workload.start_pair(DuckDbParty, "resende-aranha")
    for power, (megabytes, seconds) in PREPROCESSING.items():
        keys = workload.scaled(1 << power)
        with timed(pair.publisher) as sample:
            published = pair.publish(
                emails(0, keys), protocol="oprf_gls254", filter="cuckoo", fpr=9.2e-5, replace=True
            )
        offline.append(
            [
                f"2^{power}",
                beside(published["filter_bytes"] / 2**20, megabytes),
                beside(sample.cpu_seconds, seconds),
            ]
        )
        query(pair, keys, 2, 0)
        for asked in 5535, 11041:
            samples, (megabytes, *times) = (
                [query(pair, keys, asked, mbps) for mbps in speeds],
                ONLINE[power, asked],
            )
            cells = [
                beside(sample.wall_seconds, theirs)
                for sample, theirs in zip(samples, times, strict=True)
            ]
            online.append(
                [f"2^{power}", f"{asked:,}", beside(samples[0].bytes / 2**20, megabytes), *cells]
            )
    pair.publisher.call("unpublish", "customers")
    workload.tables += [offline, online]
    return []


def query(pair: Pair, keys: int, asked: int, mbps: float) -> Sample:
    members = min(keys, asked // 2)
    with Proxy(pair.port, mbps=mbps, delay=0.04 if mbps else 0) as proxy:
        pair.route(proxy.port)
        with timed(pair.publisher, pair.querier) as sample:
            found = pair.count(
                emails(keys - members, keys - members + asked), protocol="oprf_gls254"
            )
    # At the paper's rate, about one in 11,000 other keys is a false match.
    if not 0 <= found - members < 10:
        raise BenchError(f"psi.count found {found} keys of {members}")
    sample.bytes = proxy.total_bytes
    return sample


def emails(start: int, stop: int) -> str:
    return f"SELECT 'user' || n || '@example.com' AS email FROM range({start}, {stop}) t(n)"


def beside(ours: float, theirs: float) -> str:
    return f"{number(ours)} ({number(theirs)})"
