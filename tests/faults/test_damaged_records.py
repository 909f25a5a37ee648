"""A damaged or missing file in DuckDB's home fails only its own partner, and frees no budget."""

import pytest

from tests.harness import SqlError, fails


@pytest.fixture
def two(duckdb_pair, start):
    """The pair, and a second querier whose records will be damaged."""
    bigco, other = duckdb_pair.publisher, start("other")
    bigco.call("add_partner", "other", other.identity)
    bigco.call("grant", "customers", "other", max_keys=15)
    other.call("add_partner", "bigco", bigco.identity, url=duckdb_pair.url)
    other.create_emails("leads", range(10))
    assert count(other) == 10
    return duckdb_pair, other


def count(party):
    return party.call("count", "bigco.customers", "leads", key="email")["matches"]


def file_of_other(pair, table):
    files = (pair.publisher.home / table).iterdir()
    [path] = (path for path in files if table == "spending" or "other\n" in path.read_text())
    return path


@pytest.mark.parametrize("damage", [lambda old: old[:-9], lambda old: b"", lambda old: b"\xff" * 9])
@pytest.mark.parametrize("table", ["partners", "grants", "spending"])
def test_a_damaged_record_fails_its_own_and_can_be_removed(two, table, damage):
    pair, other = two
    bigco, path = pair.publisher, file_of_other(pair, table)
    path.write_bytes(damage(path.read_bytes()))
    assert (pair.count(), pair.keys_left()) == (100, 10_000_000 - 200)
    assert ("acme",) in bigco.sql("SELECT partner FROM psi.partners")
    assert ("acme", 200) in bigco.sql("SELECT partner, keys_spent FROM psi.grants")
    bigco.call("add_partner", "third", "none")
    with pytest.raises(SqlError, match=r"cause: (peer|policy)"):
        other.call("count", "bigco.customers", "SELECT * FROM leads LIMIT 1", key="email")

    if table == "partners":
        bigco.call("drop_partner", "other")
        bigco.call("add_partner", "other", other.identity)
    else:
        bigco.call("revoke", "customers", "other")
    bigco.call("grant", "customers", "other", max_keys=25)
    assert count(other) == 10
    with fails("policy", "budget"):
        count(other)


def test_a_missing_record_of_spending_frees_nothing(two):
    pair, other = two
    [path] = (pair.publisher.home / "spending").iterdir()
    path.unlink()
    with fails("policy", "budget"):
        count(other)
