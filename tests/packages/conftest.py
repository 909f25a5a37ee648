import os

import pytest

from tests.harness import ROOT
from tests.harness.postgres_install import install
from tests.packages.installing import run


@pytest.fixture(scope="session")
def commit():
    """Installs from source take the last commit, and so no uncommitted change."""
    return run("git", "rev-parse", "HEAD").strip()


@pytest.fixture(scope="session")
def cargo_target(tmp_path_factory):
    """A target folder with the checkout's compiled dependencies, and none of our own crates."""
    target = tmp_path_factory.mktemp("target")
    run("cp", "-a", ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release", target)
    run("cargo", "clean", "--release", "--workspace", CARGO_TARGET_DIR=target)
    yield target
    run("rm", "-r", target)


@pytest.fixture
def postgres_root():
    """What stands for `/` to the harness's private PostgreSQL, here without any pg_psi."""
    root = install().root
    for path in [*root.rglob("pg_psi.*"), *root.rglob("pg_psi--*")]:
        path.unlink()
    return root
