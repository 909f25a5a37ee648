"""Builds the images; see docs/docker.md."""

import json
import os
import re
import shutil
import subprocess

import duckdb
import pytest

from tests.compose.containers import DUCKDB, DUCKDB_IMAGE, POSTGRES, Project, run
from tests.harness import EXTENSION, ROOT

# The PostgreSQL of the base image that scripts/make_base_image.sh makes.
MAJOR = "15"


@pytest.fixture(scope="session")
def base_image():
    with pytest.MonkeyPatch.context() as patch:
        image = os.environ.get("BASE_IMAGE") or run(ROOT / "scripts" / "make_base_image.sh")
        patch.setenv("BASE_IMAGE", image)
        yield image


@pytest.fixture(scope="session")
def postgres_images(base_image):
    override = ["--file", prebuilt_override()] if os.environ.get("PREBUILT") == "yes" else []
    print(Project(POSTGRES).compose(*override, "build"))


@pytest.fixture(scope="session")
def duckdb_image(base_image):
    assert EXTENSION.exists(), f"{EXTENSION} is missing: run `make build`"
    arguments = (f"BASE_IMAGE={base_image}", f"DUCKDB_VERSION={duckdb.__version__}")
    options = [f"--tag={DUCKDB_IMAGE}", *(f"--build-arg={each}" for each in arguments)]
    subprocess.run(["docker", "build", *options, DUCKDB.file.parent], check=True)


def prebuilt_override():
    """A Compose file for the same Dockerfile, but with this machine's build as its `builder`."""
    folder = ROOT / "build" / "compose"
    shutil.rmtree(folder, ignore_errors=True)
    library = ROOT / "build" / f"pg{MAJOR}" / "pg_psi.so"
    run(ROOT / "scripts" / "package_deb.sh", MAJOR, library, folder)
    dockerfile, stages = re.subn(
        r"(?ms)(^FROM \S+ AS builder\n).*?(?=^FROM )",
        r"\1COPY build/compose/*.deb /dist/\n",
        (ROOT / "Dockerfile").read_text(),
    )
    assert stages == 1
    (folder / "Dockerfile").write_text(dockerfile)
    service = {"build": {"dockerfile": "build/compose/Dockerfile"}}
    override = folder / "override.yml"
    override.write_text(json.dumps({"services": dict.fromkeys(("bigco", "acme", "demo"), service)}))
    return override
