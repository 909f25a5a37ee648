"""Hatchling's build hook: compiles the extension and puts it into the wheel, with its notices.

`PSI_EXTENSION` names an extension that is already built, to use instead. `PSI_MACHINE` names that
one's processor, if it is not this machine's.
"""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

EXTENSION = "psi.duckdb_extension"
NOTICES = "NOTICES.txt"


class ExtensionHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        self.scratch = tempfile.TemporaryDirectory()
        # An editable install runs from the checkout, and looks where `make build` leaves it.
        folder = root / "build" if version == "editable" else Path(self.scratch.name)
        extension = folder / EXTENSION
        machine = platform.machine()
        if built := os.environ.get("PSI_EXTENSION"):
            extension = root / built
            machine = os.environ.get("PSI_MACHINE") or machine
            if not extension.is_file():
                sys.exit(f"PSI_EXTENSION names {extension}, which is not a file")
        else:
            compile_extension(root, extension)
        if version != "editable":
            build_data["force_include"][str(extension)] = f"duckdb_psi/{EXTENSION}"
            write_notices(root, machine, folder / NOTICES)
            build_data["force_include"][str(folder / NOTICES)] = f"duckdb_psi/{NOTICES}"
        # The extension is native code, but it does not link to Python.
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{platform_tag(machine)}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()


def find_cargo() -> str:
    cargo = shutil.which(os.environ.get("CARGO") or "cargo")
    if not cargo:
        sys.exit(
            "Building duckdb-psi needs Rust, but cargo is not on the PATH. "
            "Install Rust from https://rustup.rs, or install a wheel of duckdb-psi."
        )
    return cargo


def compile_extension(root: Path, extension: Path) -> None:
    target = root / (os.environ.get("CARGO_TARGET_DIR") or "target")
    build = [find_cargo(), "build", "--release", "--locked", f"--target-dir={target}"]
    if subprocess.run(build, cwd=root).returncode:
        sys.exit("cargo could not build the extension; its messages are above")
    suffix = "dylib" if sys.platform == "darwin" else "so"
    library = target / "release" / f"libduckdb_psi.{suffix}"
    package = root / "scripts" / "package_extension.py"
    subprocess.run([sys.executable, package, library, extension], check=True)


def write_notices(root: Path, machine: str, notices: Path) -> None:
    command = [sys.executable, str(root / "scripts" / "package_notices.py"), "duckdb_psi"]
    if machine != platform.machine():
        command.append(f"--target={machine}-unknown-linux-gnu")
    variables = {**os.environ, "CARGO": find_cargo()}
    notices.write_bytes(subprocess.check_output(command, env=variables))


def platform_tag(machine: str) -> str:
    """The tag promises no particular glibc: `make dist-wheel` has auditwheel check and add that."""
    if platform.system() == "Darwin":
        # Python may be built for both processors; the extension is built for one.
        return f"macosx_11_0_{machine}"
    return f"linux_{machine}"
