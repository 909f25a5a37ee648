import shutil
import sys

import pytest

from tests.harness import ENGINES, Pair
from tests.pipelines.account import Account
from tests.pipelines.project import Project
from tests.pipelines.tables import CUSTOMERS, LEADS, load


@pytest.fixture
def bigco(start):
    """A DuckDB that has published the customers of demo/."""
    party = start("bigco")
    load(party, "customers", CUSTOMERS)
    party.call("publish", "customers", "customers", key="email", kind="email", share="plan")
    return party


@pytest.fixture(params=ENGINES)
def project(request, bigco, start, tmp_path):
    """Acme's dbt project on each adapter, with a grant from BigCo."""
    acme = start("acme", ENGINES[request.param])
    Pair(bigco, acme)
    bigco.call("grant", "customers", "acme", max_keys=1000)
    return Project(tmp_path / "project", acme)


@pytest.fixture
def account(bigco, tmp_path):
    """Acme's account on a machine that is set up as the page says, with a grant from BigCo."""
    home = tmp_path / "account"
    (home / "psi").mkdir(parents=True)
    (home / "psi-env").symlink_to(sys.prefix)
    shutil.copy(LEADS, home / "psi")

    account = Account(home)
    bigco.call("add_partner", "acme", account.psi("identity").strip())
    bigco.call("grant", "customers", "acme", max_keys=1000)
    url = bigco.call("serve", "127.0.0.1:0")["url"]
    account.psi("add-partner", "bigco", bigco.identity, "--url", url)
    return account
