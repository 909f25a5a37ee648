"""Spark with two executor processes on loopback, for the tests and the benchmarks."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pyspark
from pyspark.sql import SparkSession

from tests.harness.duckdb_party import ROOT


@contextmanager
def cluster(folder: Path) -> Iterator[SparkSession]:
    """Its logs and its event log are under `folder`."""
    (folder / "events").mkdir(parents=True)
    os.environ.update(
        SPARK_HOME=str(Path(pyspark.__file__).parent),
        SPARK_LOCAL_IP="127.0.0.1",
        SPARK_LOCAL_DIRS=str(folder),
        SPARK_SCALA_VERSION="2.13",
        PYSPARK_PYTHON=sys.executable,
        PYTHONPATH=str(ROOT / "duckdb_psi" / "python"),
    )
    settings = {
        "spark.master": "local-cluster[2,1,1024]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraJavaOptions": f"-Djava.io.tmpdir={folder}",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        # Else the status of a stage misses a task that starts just after another ends.
        "spark.ui.liveUpdate.period": "0",
        "spark.sql.shuffle.partitions": "4",
        "spark.eventLog.enabled": "true",
        "spark.eventLog.compress": "false",
        "spark.eventLog.dir": str(folder / "events"),
    }
    session = SparkSession.builder.config(map=settings).getOrCreate()
    try:
        yield session
    finally:
        session.stop()


def descendants(ancestor: int) -> dict[int, bytes]:
    """Each process under this one, and its command line."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            parent = int((folder / "stat").read_text().rpartition(")")[2].split()[1])
            found[int(folder.name)] = parent, (folder / "cmdline").read_bytes()

    def is_below(pid: int) -> bool:
        return pid in found and (found[pid][0] == ancestor or is_below(found[pid][0]))

    return {pid: command for pid, (_, command) in found.items() if is_below(pid)}


def executors() -> list[int]:
    return [
        pid
        for pid, command in descendants(os.getpid()).items()
        if b"CoarseGrainedExecutorBackend" in command
    ]
