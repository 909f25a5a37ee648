"""OpenMined PSI with a Golomb-compressed set."""

from pathlib import Path

from bench.measure import Sample
from bench.peers import Phases, run_workers


def run(customers: Path, leads: Path, folder: Path) -> Phases:
    job = {"customers": str(customers), "leads": str(leads)}
    [report] = run_workers("openmined_worker.py", folder, {"openmined": job})
    samples = {phase: Sample(**report[phase]) for phase in ("setup", "query")}
    return Phases(samples, report["matches"])
