import pytest

from tests.harness.command import Psi


@pytest.fixture
def psi(tmp_path):
    """The command, in a home that has an identity. It must leave no temporary file behind."""
    psi = Psi(tmp_path)
    psi.sql("identity")
    yield psi
    assert not list(psi.scratch.iterdir())
    assert not list(tmp_path.glob(".*"))


@pytest.fixture
def bigco(psi, start):
    """A DuckDB that serves, and is the partner `bigco` of the command."""
    bigco = start("bigco")
    [(identity,)] = psi.sql("identity")
    bigco.call("add_partner", "acme", identity)
    url = bigco.call("serve", "127.0.0.1:0")["url"]
    psi.sql("add_partner", "bigco", identity=bigco.identity, url=url)
    return bigco
