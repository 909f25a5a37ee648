"""The Debian package that `make dist` leaves."""

import pytest

from tests.harness.postgres_install import hand_over, install
from tests.packages.installing import assert_notices, assert_postgres_joins, newest_in_dist, run


@pytest.fixture
def deb():
    return newest_in_dist(f"postgresql-{install().major}-pg-psi_*.deb")


def test_apt_finds_what_it_depends_on(deb):
    plan = run("apt-get", "install", "--simulate", "--reinstall", deb)
    assert f"Inst postgresql-{install().major}-pg-psi" in plan


def test_it_carries_the_notices(deb, tmp_path):
    run("dpkg-deb", "--extract", deb, tmp_path)
    [notices] = tmp_path.glob("usr/share/doc/*/copyright")
    assert_notices(notices.read_text())
    assert "\n  pgrx " in notices.read_text()


def test_postgres_joins_with_its_files(deb, postgres_root, start):
    run("dpkg-deb", "--extract", deb, postgres_root)
    # The archive's own root has another owner.
    hand_over(postgres_root)
    assert_postgres_joins(start)
