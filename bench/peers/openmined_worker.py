"""Both parties of OpenMined PSI. The library has no transport, so they share this process."""

import json
import sys
import time
from pathlib import Path

import private_set_intersection.python as psi

# Our default. OpenMined takes the rate of a whole query, and divides it by the number of keys.
FALSE_POSITIVES_PER_KEY = 1e-12


def main() -> None:
    job = json.loads(sys.argv[1])
    customers, leads = (Path(job[name]).read_text().split()[1:] for name in ("customers", "leads"))
    server = psi.server.CreateWithNewKey(True)
    client = psi.client.CreateWithNewKey(True)

    start = clocks()
    rate = FALSE_POSITIVES_PER_KEY * len(leads)
    setup = server.CreateSetupMessage(rate, len(leads), customers, psi.DataStructure.GCS)
    report: dict[str, object] = {"setup": cost(start, setup.ByteSize())}

    start = clocks()
    request = client.CreateRequest(leads)
    response = server.ProcessRequest(request)
    positions = client.GetIntersection(setup, response)
    report["query"] = cost(start, request.ByteSize() + response.ByteSize())

    report["matches"] = [leads[position] for position in positions]
    Path(sys.argv[2]).write_text(json.dumps(report))


def clocks() -> tuple[float, float]:
    return time.process_time(), time.perf_counter()


def cost(start: tuple[float, float], size: int) -> dict[str, float]:
    cpu, wall = clocks()
    return {"cpu_seconds": cpu - start[0], "wall_seconds": wall - start[1], "bytes": size}


if __name__ == "__main__":
    main()
