"""Our own Spark publisher, in Spark's environment. A first, small publish warms it up."""

import json
import os
import sys
import time
from pathlib import Path

import duckdb_psi
from duckdb_psi import spark as psi
from tests.harness.spark import cluster, descendants


def main() -> None:
    job, here = json.loads(sys.argv[1]), Path.cwd()
    with cluster(here / "spark") as spark, duckdb_psi.connect(home=job["home"]) as connection:
        frame = spark.read.csv(job["customers"], "email string", header=True)
        psi.publish(
            frame.limit(20_000), connection, "warm", key="email", kind="email", scratch=here
        )
        cpu, wall = cpu_seconds(), time.perf_counter()
        psi.publish(frame, connection, "customers", key="email", kind="email", scratch=here)
        report = {"cpu_seconds": cpu_seconds() - cpu, "wall_seconds": time.perf_counter() - wall}
    Path(sys.argv[2]).write_text(json.dumps(report))


def cpu_seconds() -> float:
    """Of the driver, its database, the JVMs and their Python workers, ended ones too."""
    stats = (
        Path(f"/proc/{pid}/stat").read_text() for pid in [os.getpid(), *descendants(os.getpid())]
    )
    ticks = sum(sum(map(int, stat.rpartition(")")[2].split()[11:15])) for stat in stats)
    return ticks / os.sysconf("SC_CLK_TCK")


if __name__ == "__main__":
    main()
