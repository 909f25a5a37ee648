"""A second night, a refresh under many grants, and a mutual result."""

from bench.measure import BenchError, Row, Sample, number, timed
from bench.workload import Workload
from tests.harness import DuckDbParty, Pair, Proxy
from tests.harness.party import call_sql

GRANTS = 20
COLUMNS = "'tier' || n % 5 AS tier, 'owner' || n % 97 AS owner"


def measure(workload: Workload) -> list[Row]:
    pair, keys = workload.start_pair(DuckDbParty, "partnership"), workload.publisher_keys
    for night, shift in ("first", 0), ("second", keys // 100):
        pair.publisher.create_emails(night, range(shift, keys + shift))
        pair.querier.create_emails(night, range(keys // 2 + shift, keys // 2 + keys + shift))
    return [*nights(workload, pair), *many_grants(workload, pair), *mutual(workload, pair)]


def nights(workload: Workload, pair: Pair) -> list[Row]:
    keys = workload.publisher_keys
    first = workload.best("first night", [night(pair, "first", keys)])
    before = pair.keys_left("nightly")
    second = workload.best("second night", [night(pair, "second", keys)])
    cpu, charged = first.cpu_seconds, before - pair.keys_left("nightly")
    work = f"A second night, {keys:,} keys a side"
    return [
        Row(work, "CPU s", second.cpu_seconds, f"15% of the first ({number(cpu)})", 0.15 * cpu),
        Row("The same, bytes", "bytes", second.bytes, f"3% of {first.bytes:,}", 0.03 * first.bytes),
        Row("The same, charged", "keys", charged, "the new keys", keys // 100),
    ]


def night(pair: Pair, table: str, keys: int) -> Sample:
    with Proxy(pair.port) as proxy:
        pair.route(proxy.port)
        with timed(pair.publisher, pair.querier) as sample:
            pair.publish(table, "nightly", 1 << 40, on_exists="refresh")
            check(match(pair, "nightly", table, remember=True), keys)
        pair.route(pair.port)
    sample.bytes = proxy.total_bytes
    return sample


def many_grants(workload: Workload, pair: Pair) -> list[Row]:
    publisher, keys = pair.publisher, workload.publisher_keys
    first, second = (f"SELECT email, {COLUMNS} FROM {table}" for table in ("first", "second"))
    with timed(publisher) as publishing:
        publisher.call("publish", "wide", first, key="email", kind="email", share="tier, owner")
    for n in range(GRANTS):
        publisher.call("add_partner", f"p{n}", f"sha256:{n:064x}")
        publisher.call("grant", "wide", f"p{n}", max_keys=1, share=["tier", "tier, owner"][n % 2])
    with timed(publisher) as refreshing:
        added = publisher.call("refresh", "wide", second)["added"]
    if added != keys // 100:
        raise BenchError(f"the refresh added {added} keys")
    publisher.call("unpublish", "wide")
    limit = workload.best("publish with shared columns", [publishing]).cpu_seconds
    ours = workload.best(f"refresh under {GRANTS} grants", [refreshing]).cpu_seconds
    work = f"A refresh of {keys:,} keys under {GRANTS} grants"
    return [Row(work, "CPU s", ours, f"2x a publish ({number(limit)})", 2 * limit)]


def mutual(workload: Workload, pair: Pair) -> list[Row]:
    keys = workload.publisher_keys
    pair.publish("first", "proven", 1 << 40, verifiable=True)
    with timed(pair.publisher, pair.querier) as plain:
        check(match(pair, "proven", "first"), keys)
    pair.publisher.call("grant", "proven", "acme", mutual=True)
    with timed(pair.publisher, pair.querier) as both:
        check(match(pair, "proven", "first", mutual=True, max_publisher_keys=keys), keys)
        matched = call_sql("matched", "proven", "acme", "first")
        check(pair.publisher.value(f"SELECT count(*) FROM ({matched})"), keys)
    limit = workload.best("verifiable match", [plain]).cpu_seconds
    ours = workload.best("mutual match", [both]).cpu_seconds
    work = f"A mutual result, {keys:,} keys a side"
    return [Row(work, "CPU s", ours, f"1.5x a verifiable match ({number(limit)})", 1.5 * limit)]


def match(pair: Pair, dataset: str, table: str, **options: object) -> int:
    sql = call_sql("match", f"bigco.{dataset}", table, key="email", **options)
    return int(pair.querier.value(f"SELECT count(*) FROM ({sql})"))


def check(found: int, keys: int) -> None:
    if found != keys - keys // 2:
        raise BenchError(f"{found} keys matched, of {keys - keys // 2}")
