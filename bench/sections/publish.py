"""`psi.publish`, from a CSV file to a stored filter, on two threads and on one."""

from bench.measure import BenchError, Row, Sample, against_peer, number, timed
from bench.workload import Workload

SPEED_UP = 1.8


def measure(workload: Workload) -> list[Row]:
    # Alternating spreads a drifting machine's noise over both settings.
    runs = [(publish(workload, 1), publish(workload, 2)) for _ in range(workload.runs)]
    one, two = [run[0] for run in runs], [run[1] for run in runs]
    workload.best("publish, 1 thread", one)
    ours = workload.best("publish, 2 threads", two)
    wall_one, wall_two = (min(each.wall_seconds for each in samples) for samples in (one, two))

    factor = 3.5 if workload.kernel == "ifma" else 2
    work = f"`psi.publish`, {workload.publisher_keys:,} keys"
    return [
        against_peer(work, ours, factor, "SecretFlow offline", workload.secretflow.get("offline")),
        against_peer(work, ours, 8, "OpenMined set-up", workload.openmined.get("setup")),
        Row(
            f"The same on 2 threads ({wall_one / wall_two:.2f}x)",
            "wall s",
            wall_two,
            f"{SPEED_UP}x as fast as 1 thread ({number(wall_one)})",
            wall_one / SPEED_UP,
        ),
    ]


def publish(workload: Workload, threads: int) -> Sample:
    pair, (customers, leads) = workload.pair, workload.sources
    pair.publisher.configure("threads", threads)
    with timed(pair.publisher, pair.querier) as sample:
        published = pair.publisher.call("publish", "timed", customers, key="email", kind="email")
    pair.publisher.sql("RESET GLOBAL psi_threads")

    if published["keys"] != workload.publisher_keys:
        raise BenchError(f"psi.publish kept {published['keys']} of {workload.publisher_keys} keys")
    pair.publisher.call("grant", "timed", "acme", max_keys=1 << 40)
    workload.check("psi.publish", [email for (email,) in pair.join(leads, "timed")])
    pair.publisher.call("unpublish", "timed")
    return sample
