"""Turn the compiled library into a file that DuckDB loads, by appending DuckDB's footer."""

import argparse
import os
import platform
import re
import sys
from pathlib import Path

FOOTER_FORMAT = "4"
# The stable C API: one binary loads in this release of DuckDB and in every later one.
C_API_VERSION = "v1.5.6"
FIELD_BYTES = 32
SIGNATURE_BYTES = 256

SYSTEMS = {"Linux": "linux", "Darwin": "osx"}
MACHINES = {"x86_64": "amd64", "aarch64": "arm64", "arm64": "arm64"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path)
    parser.add_argument("extension", type=Path)
    parser.add_argument(
        "--machine", default=platform.machine(), help="the library's processor, if not this one"
    )
    args = parser.parse_args()
    replace(args.extension, args.library.read_bytes() + footer(duckdb_platform(args.machine)))


def footer(built_for: str) -> bytes:
    fields = [FOOTER_FORMAT, built_for, C_API_VERSION, version(), "C_STRUCT", "", "", ""]
    padded = (field.encode().ljust(FIELD_BYTES, b"\0") for field in reversed(fields))
    return b"".join(padded) + bytes(SIGNATURE_BYTES)


def duckdb_platform(machine: str) -> str:
    system = platform.system()
    if system not in SYSTEMS or machine not in MACHINES:
        sys.exit(f"cannot package for {system} on {machine}: use Linux or macOS on x86-64 or Arm")
    return f"{SYSTEMS[system]}_{MACHINES[machine]}"


def version() -> str:
    manifest = (Path(__file__).resolve().parents[1] / "Cargo.toml").read_text()
    found = re.search(r'^version = "(.+)"$', manifest, re.MULTILINE)
    if not found:
        sys.exit("Cargo.toml states no workspace version")
    return f"v{found[1]}"


def replace(path: Path, content: bytes) -> None:
    """Write by rename: overwriting a library in place crashes the processes that have it mapped."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    draft.write_bytes(content)
    draft.replace(path)


if __name__ == "__main__":
    main()
