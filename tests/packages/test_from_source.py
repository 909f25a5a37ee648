"""The installers that compile: pip from a git URL, PGXN's client, and DuckDB's community CI."""

import os
import shutil

import pytest

from tests.harness import ROOT
from tests.packages.installing import (
    assert_command_joins,
    assert_notices,
    assert_postgres_joins,
    pip_install,
    run,
)


def test_pip_installs_from_a_git_url(commit, cargo_target, tmp_path):
    psi = pip_install(f"git+{ROOT.as_uri()}@{commit}", tmp_path, CARGO_TARGET_DIR=cargo_target)
    assert_command_joins(psi, folder=tmp_path)
    [notices] = tmp_path.glob("venv/lib/*/site-packages/duckdb_psi/NOTICES.txt")
    assert_notices(notices.read_text())


def test_pgxn_installs_and_uninstalls(commit, cargo_target, postgres_root, start, tmp_path):
    # The files get the commit's time, so cargo keeps what the test above compiled from it.
    run("git", "archive", "--prefix=pg_psi/", "--output", tmp_path / "source.tar", commit)
    run("tar", "-xf", "source.tar", folder=tmp_path)

    def pgxn(command):
        client = ROOT / "build" / "venv-pgxn" / "bin" / "pgxn"
        pg_config = shutil.which(os.environ.get("PG_CONFIG", "pg_config"))
        options = ["--nosudo", f"--pg_config={pg_config}"]
        variables = {"CARGO_TARGET_DIR": cargo_target, "DESTDIR": postgres_root}
        run(client, command, *options, tmp_path / "pg_psi", folder=tmp_path, **variables)

    pgxn("install")
    assert_postgres_joins(start)
    pgxn("uninstall")
    assert not list(postgres_root.rglob("pg_psi*"))


@pytest.mark.parametrize("version", ["v1.5.6", "v2.0.1"])
def test_the_steps_of_duckdbs_community_ci(version):
    def make(target, in_docker):
        return run("make", target, DUCKDB_GIT_VERSION=version, LINUX_CI_IN_DOCKER=in_docker)

    uploaded = ROOT / "build" / "release" / "extension" / "psi" / "psi.duckdb_extension"
    uploaded.unlink(missing_ok=True)
    for target in ("set_duckdb_repository", "set_duckdb_version", "set_duckdb_tag", "configure_ci"):
        make(target, in_docker="0")
    for target in ("configure_ci", "release", "test_release"):
        make(target, in_docker="1")
    assert uploaded.is_file()
    assert f"DuckDB {version[1:]} joined the 100 rows" in make("test_release", in_docker="0")
