"""Everything survives a restart, orderly or not."""

import time

import pytest

from tests.harness import fails
from tests.harness.party import call_sql

MANY = "SELECT 'user' || n || '@example.com' AS email FROM generate_series(1, 3000000) g(n)"


def state(party):
    views = ("identity()", "partners", "datasets", "grants")
    rows = {view: party.sql(f"SELECT * FROM psi.{view}") for view in views}
    return rows | {"audit": party.sql("SELECT time, query_id, operation FROM psi.audit")}


@pytest.mark.parametrize("ending", ["close", "kill"])
def test_state_and_spending_survive(published, ending):
    pair = published
    pair.publisher.call("grant", "customers", "acme", max_keys=450)
    expected = pair.join()
    for party in pair.publisher, pair.querier:
        before = state(party)
        getattr(party, ending)()
        party.open()
        assert state(party) == before

    pair.publisher.call("serve", f"127.0.0.1:{pair.port}")
    assert pair.keys_left() == 250
    assert pair.join() == expected
    with fails("policy", "budget"):
        pair.join()


def test_a_querier_carries_on_after_the_publisher_restarts(published):
    assert published.count() == 100
    published.publisher.kill()
    published.publisher.open()
    published.publisher.call("serve", f"127.0.0.1:{published.port}")
    assert published.count() == 100


def test_a_crash_while_replacing_keeps_the_old_version(published):
    publisher = published.publisher
    before = publisher.sql("SELECT * FROM psi.datasets")
    goal = publisher.cpu_seconds() + 1
    sql = call_sql("publish", "customers", MANY, key="email", kind="email", replace=True)
    statement = publisher.submit(sql)
    while publisher.cpu_seconds() < goal:
        assert not statement.done(), statement.result()
        time.sleep(0.02)
    publisher.kill()

    publisher.open()
    published.serve()
    assert publisher.sql("SELECT * FROM psi.datasets") == before
    assert published.count() == 100
    assert published.publish(replace=True)["keys"] == 1000
