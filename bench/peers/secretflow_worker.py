"""One party of SecretFlow's PSI: a phase of the unbalanced protocol, ECDH or RR22."""

import json
import re
import resource
import sys
import time
from pathlib import Path
from typing import Any

from spu import libspu, psi

ROLES = ["client", "server"]
BALANCED = ["ecdh", "rr22"]


def main() -> None:
    job = json.loads(sys.argv[1])
    link, config = connect(job), configure(job)

    # Starting Python and finding the other party are not the peer's work.
    link.barrier()
    cpu, wall = cpu_seconds(), time.perf_counter()
    (psi.psi_execute if job["phase"] in BALANCED else psi.ub_psi_execute)(config, link)
    report = {"cpu_seconds": cpu_seconds() - cpu, "wall_seconds": time.perf_counter() - wall}
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    report["peak_bytes"] = int(peak) << 10
    link.barrier()
    link.stop_link()
    Path(sys.argv[2]).write_text(json.dumps(report))


def connect(job: dict[str, Any]) -> Any:
    parties = libspu.link.Desc()
    parties.connect_retry_times = 100
    parties.recv_timeout_ms = 30 * 60 * 1000
    for role, port in zip(ROLES, job["ports"], strict=True):
        parties.add_party(role, f"127.0.0.1:{port}")
    return libspu.link.create_brpc(parties, ROLES.index(job["role"]))


def configure(job: dict[str, Any]) -> Any:
    role, here = job["role"], Path.cwd()
    files = {
        # The extension finds repeated keys by itself, so the peer has to as well.
        "input_params": psi.InputParams(
            path=job["input"], selected_keys=["email"], keys_unique=False
        ),
        "output_params": psi.OutputParams(path=str(here / f"{role}.csv"), disable_alignment=True),
    }
    if job["phase"] in BALANCED:
        protocol = psi.PsiProtocolConfig(
            protocol=psi.parse_protocol(f"PROTOCOL_{job['phase'].upper()}"),
            receiver_rank=ROLES.index("client"),
            ecdh_params=psi.EcdhParams(curve=psi.EllipticCurveType.CURVE_25519),
        )
        return psi.PsiExecuteConfig(protocol_conf=protocol, **files)
    return psi.UbPsiExecuteConfig(
        mode=psi.parse_ub_psi_mode(f"MODE_{job['phase'].upper()}"),
        role=getattr(psi.UbPsiRole, f"ROLE_{role.upper()}"),
        client_receive_result=True,
        cache_path=str(here / f"{role}-cache"),
        **files,
    )


def cpu_seconds() -> float:
    """Includes children: the peer runs `sort`."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


if __name__ == "__main__":
    main()
