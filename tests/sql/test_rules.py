"""A dataset that other rules made keeps answering, says so, and moves on when it is refreshed."""

import pytest

SHOWN = "SELECT rules, rules_differ FROM "


def shown(pair):
    [offered] = pair.querier.sql(f"{SHOWN} psi.offers('bigco')")
    assert pair.publisher.sql(f"{SHOWN} psi.datasets") == [offered]
    return offered


def edit_record(pair, old, new):
    """Makes the stored dataset look like another release's."""
    [path] = (pair.publisher.home / "datasets").glob("*.record")
    record = path.read_text()
    assert old in record
    path.write_text(record.replace(old, new))


@pytest.mark.parametrize("function", ["refresh", "rotate"])
def test_an_earlier_revision_answers_until_it_is_refreshed(duckdb_pair, function):
    todays = shown(duckdb_pair)
    assert todays[0].startswith("email 1.")
    assert not todays[1]
    edit_record(duckdb_pair, todays[0].removeprefix("email "), "1.0+unicode-9.0.0")
    assert shown(duckdb_pair) == ("email 1.0+unicode-9.0.0", True)
    assert duckdb_pair.count() == 100
    duckdb_pair.publisher.call(function, "customers")
    assert shown(duckdb_pair) == todays
    assert duckdb_pair.count() == 100


@pytest.mark.parametrize("function", ["refresh", "rotate"])
def test_a_refresh_leaves_rules_under_which_every_key_was_another(duckdb_pair, function):
    edit_record(duckdb_pair, '"rules":{"email":"1"}', '"rules":{"email":"0"}')
    duckdb_pair.publisher.sql("UPDATE customers SET email = 'new' || email WHERE n < 900")
    assert duckdb_pair.publisher.call(function, "customers")["removed"] == 900
    assert duckdb_pair.count() == 100
