"""Time against bandwidth, for the manual's plot."""

from bench import trial
from bench.measure import Row
from bench.plot import Point, draw
from bench.trial import Sets
from bench.workload import Workload

PROTOCOLS = ["spot_fast", "spot_low", "oprf", "poly_dh"]
MEASURED_MBPS = [10, 100, 1000]
COMPUTED_MBPS = 1


def measure(workload: Workload) -> list[Row]:
    keys = workload.scaled(1 << 16)
    sets, lines, rows = Sets(keys, keys, workload.folder), {}, []
    advice = {mbps: trial.advice(workload, sets, mbps) for mbps in [COMPUTED_MBPS, *MEASURED_MBPS]}
    for protocol in PROTOCOLS:
        points, worst = (
            [Point(COMPUTED_MBPS, advice[COMPUTED_MBPS][protocol]["seconds"], False)],
            1.0,
        )
        for mbps in MEASURED_MBPS:
            sample = trial.run(workload, protocol, sets, mbps).whole
            seconds = workload.best(f"{protocol} at {mbps} Mbit/s", [sample]).wall_seconds
            ratio = advice[mbps][protocol]["seconds"] / seconds
            points, worst = [*points, Point(mbps, seconds, True)], max(worst, ratio, 1 / ratio)
        lines[protocol] = points
        rows.append(
            Row(f"`advise`, `{protocol}`, 10 to 1,000 Mbit/s", "x off", worst, "2x at worst", 2)
        )
    workload.plots["bandwidth.svg"] = draw(
        f"From publish to result rows, {keys:,} keys a side", lines
    )
    return rows
