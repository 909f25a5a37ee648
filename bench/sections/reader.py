"""`psi.profile` of a CSV file, beside DuckDB's own reader of the same file."""

from pathlib import Path

import duckdb

from bench.measure import BenchError, Row, Sample, number, timed
from bench.workload import Workload
from tests.harness import DuckDbParty, Party, literal
from tests.harness.memory import MIB, memory_of
from tests.harness.party import call_sql

ALLOWANCE = 1.3
MEMORY_LIMIT_MIB = 128


def measure(workload: Workload) -> list[Row]:
    party = workload.start_pair(DuckDbParty, "reader").publisher
    rows = workload.publisher_keys
    path = write_csv(workload.folder / "people.csv", rows)
    by_duckdb = f"read_csv({literal(path)}, header = true, types = {{'email': 'VARCHAR'}})"
    sources = {"the reader": str(path), "read_csv": by_duckdb}
    runs = [
        {name: profile(party, source, rows) for name, source in sources.items()}
        for _ in range(3 * workload.runs)
    ]
    ours, theirs = (
        workload.best(f"profile by {name}", [run[name] for run in runs]).cpu_seconds
        for name in sources
    )

    # A process of its own, so that no memory is left over from the runs above.
    party = workload.start_pair(DuckDbParty, "reader-memory").publisher
    party.configure("memory_limit", f"{MEMORY_LIMIT_MIB}MiB")
    write_csv(path, 10 * rows)
    idle = party.memory_bytes()
    with memory_of(party) as memory:
        profile(party, str(path), 10 * rows)
    path.unlink()
    target = f"{ALLOWANCE}x with `read_csv` ({number(theirs)})"
    return [
        Row(f"`psi.profile`, {rows:,} CSV rows", "CPU s", ours, target, ALLOWANCE * theirs),
        Row(
            "Ten times as many, memory",
            "MiB",
            (max(memory) - idle) / MIB,
            "`psi_memory_limit`",
            MEMORY_LIMIT_MIB,
        ),
    ]


def write_csv(path: Path, rows: int) -> Path:
    people = f"""SELECT n AS id, 'Lee, Ann ' || n AS name, 'user' || n || '@example.com' AS email,
        n % 1000 / 10 AS score FROM range({rows}) t(n)"""
    with duckdb.connect() as connection:
        connection.execute(f"SET enable_progress_bar = false; COPY ({people}) TO {literal(path)}")
    return path


def profile(party: Party, source: str, rows: int) -> Sample:
    with timed(party) as sample:
        found = party.records(call_sql("profile", source, key="email", kind="email"))
    if found[0]["distinct_keys"] != rows:
        raise BenchError(f"profile found {found[0]['distinct_keys']} of {rows} keys")
    return sample
