"""SecretFlow's unbalanced PSI: an offline phase that masks the large set, then a query."""

import csv
import socket
from pathlib import Path

from bench.measure import Sample
from bench.peers import Phases, run_workers
from tests.harness import Proxy
from tests.harness.proxy import LOOPBACK


def run(customers: Path, leads: Path, folder: Path) -> Phases:
    samples = {phase: run_phase(phase, customers, leads, folder) for phase in ("offline", "online")}
    return Phases(samples, matches(folder))


def run_balanced(protocol: str, customers: Path, leads: Path, folder: Path) -> Phases:
    """The bare intersection of two large sets, by `ecdh` on Curve25519 or by `rr22`."""
    sample = run_phase(protocol, customers, leads, folder)
    return Phases({protocol: sample}, matches(folder))


def matches(folder: Path) -> list[str]:
    with (folder / "client.csv").open(newline="") as output:
        return [row["email"] for row in csv.DictReader(output)]


def run_phase(phase: str, customers: Path, leads: Path, folder: Path) -> Sample:
    with socket.create_server((LOOPBACK, 0)) as a, socket.create_server((LOOPBACK, 0)) as b:
        client, server = a.getsockname()[1], b.getsockname()[1]
        to_client, to_server = Proxy(client), Proxy(server)
    # Both parties listen and both dial, so each is told that the other lives behind a proxy.
    with to_client, to_server:
        views = {
            "client": (leads, [client, to_server.port]),
            "server": (customers, [to_client.port, server]),
        }
        jobs = {
            role: {"phase": phase, "role": role, "input": str(file), "ports": ports}
            for role, (file, ports) in views.items()
        }
        reports = run_workers("secretflow_worker.py", folder, jobs)
    return Sample(
        cpu_seconds=sum(report["cpu_seconds"] for report in reports),
        wall_seconds=max(report["wall_seconds"] for report in reports),
        bytes=to_client.total_bytes + to_server.total_bytes,
        peak_bytes=sum(report["peak_bytes"] for report in reports),
    )
