"""The wheels and the archive that `make dist` leaves."""

import platform
import sys
import zipfile

import pytest

from tests.harness import ROOT
from tests.packages.installing import (
    assert_command_joins,
    assert_notices,
    newest_in_dist,
    pip_install,
    run,
)

GLIBC = "2.28"
TAG = "manylinux_2_28"
HERE = platform.machine()
# `make test-packages` takes the first, and `make test-wheel-aarch64` the second.
MACHINES = [pytest.param(HERE, id="native"), pytest.param("aarch64", id="foreign")]
CONDA_PLATFORMS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}
PYTHON = "3.11"


def wheel(machine):
    return newest_in_dist(f"duckdb_psi-*-py3-none-{TAG}_{machine}.whl")


@pytest.mark.parametrize("machine", MACHINES)
def test_auditwheel_accepts_the_wheel(machine):
    report = run(ROOT / "build" / "venv-dist" / "bin" / "auditwheel", "show", wheel(machine))
    assert f'platform tag: "{TAG}_{machine}"' in " ".join(report.split())


@pytest.mark.parametrize("machine", MACHINES)
def test_the_wheel_carries_the_notices(machine):
    with zipfile.ZipFile(wheel(machine)) as archive:
        assert_notices(archive.read("duckdb_psi/NOTICES.txt").decode())


def test_the_wheel_installs_and_joins_with_no_compiler_on_the_path(tmp_path):
    psi = pip_install(wheel(HERE), tmp_path, PATH=tmp_path)
    assert_command_joins(psi, folder=tmp_path, PATH=tmp_path)


@pytest.mark.parametrize("machine", MACHINES)
def test_the_wheel_joins_on_the_oldest_glibc(machine, tmp_path):
    python = python_on_oldest_glibc(machine)
    ask = "import os; print(os.uname().machine, os.confstr('CS_GNU_LIBC_VERSION'))"
    assert run(*python, "-c", ask).split() == [machine, "glibc", GLIBC]

    packages = tmp_path / "packages"
    tags = [f"--platform={tag}_{machine}" for tag in (TAG, "manylinux2014")]
    options = [*tags, f"--python-version={PYTHON}", "--only-binary=:all:", "--no-compile"]
    run(sys.executable, "-m", "pip", "install", *options, "--target", packages, wheel(machine))
    assert_command_joins(*python, "-m", "duckdb_psi", folder=tmp_path, PYTHONPATH=packages)


def test_the_archive_has_an_extension_that_joins(tmp_path):
    run("tar", "-xf", newest_in_dist(f"psi-duckdb-linux-{HERE}.tar.gz"), folder=tmp_path)
    unpacked = tmp_path / "psi-duckdb"
    assert_notices((unpacked / "NOTICES.txt").read_text())
    check = ROOT / "scripts" / "package_check.py"
    assert "joined the 100 rows" in run(sys.executable, check, unpacked / "psi.duckdb_extension")


def python_on_oldest_glibc(machine):
    """The command that starts conda-forge's Python with the loader and libraries of that glibc."""
    conda_platform = CONDA_PLATFORMS[machine]
    prefix = ROOT / "build" / f"python-glibc-{GLIBC}-{machine}"
    if not (prefix / "bin" / "python").exists():
        options = ["--yes", "--channel=conda-forge", f"--platform={conda_platform}"]
        packages = [f"python={PYTHON}", "libstdcxx", f"sysroot_{conda_platform}={GLIBC}"]
        run("micromamba", "create", *options, "--prefix", prefix, *packages)
    glibc = prefix / f"{machine}-conda-linux-gnu" / "sysroot" / "lib64"
    emulator = [] if machine == HERE else [f"qemu-{machine}"]
    loader = [glibc / f"ld-{GLIBC}.so", "--library-path", f"{glibc}:{prefix / 'lib'}"]
    return [*emulator, *loader, prefix / "bin" / "python"]
