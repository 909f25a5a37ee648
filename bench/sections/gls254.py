"""`oprf_gls254` beside SecretFlow's unbalanced PSI, on the files of the default table."""

from bench.measure import Row, Sample, against_peer, timed
from bench.workload import Workload

PROTOCOL = "oprf_gls254"


def measure(workload: Workload) -> list[Row]:
    publishing, joining = zip(*(run(workload) for _ in range(workload.runs)), strict=True)
    publish = workload.best(f"{PROTOCOL}, publish", [*publishing])
    join = workload.best(f"{PROTOCOL}, join", [*joining])
    offline, online = (workload.secretflow.get(phase) for phase in ("offline", "online"))
    return [
        against_peer(f"`{PROTOCOL}`, publish", publish, 3.5, "SecretFlow offline", offline),
        against_peer(f"`{PROTOCOL}`, join", join, 5, "SecretFlow online", online),
    ]


def run(workload: Workload) -> tuple[Sample, Sample]:
    pair, (customers, leads) = workload.pair, workload.sources
    with timed(pair.publisher, pair.querier) as publishing:
        pair.publish(customers, "binary", 1 << 40, protocol=PROTOCOL, replace=True)
    pair.count(leads, "binary", protocol=PROTOCOL)
    with timed(pair.publisher, pair.querier) as joining:
        rows = pair.querier.sql(pair.join_sql(leads, "binary", protocol=PROTOCOL))
    workload.check(PROTOCOL, [email for (email,) in rows])
    return publishing, joining
