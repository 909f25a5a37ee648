"""Long work stops within a second and leaves nothing half made."""

import pytest

from tests.harness import Pair, Proxy
from tests.harness.long_work import MANY, SLOW, assert_idle, cancel_when, has_worked
from tests.harness.pair import with_tables
from tests.harness.party import call_sql

ENDLESS = MANY.replace("1000000", "1000000000")


@pytest.fixture
def slow(engines, start):
    pair = Pair(start("bigco", engines[0], env=SLOW), start("acme", engines[1], env=SLOW))
    return with_tables(pair)


@pytest.mark.parametrize(("source", "seconds"), [(ENDLESS, 0.3), (MANY, 3)], ids=["read", "mask"])
@pytest.mark.parametrize("name", ["customers", "new"])
def test_a_publish(slow, name, source, seconds):
    publisher = slow.publisher
    before = publisher.sql("SELECT * FROM psi.datasets")
    sql = call_sql("publish", name, source, key="email", kind="email", replace=True)
    cancel_when(publisher, sql, has_worked(publisher, seconds))

    assert_idle(publisher)
    assert publisher.sql("SELECT * FROM psi.datasets") == before
    assert slow.count() == 100
    assert slow.publish(dataset="new")["keys"] == 1000


def test_a_cancelled_publish_leaves_no_file(start):
    publisher = start("bigco", env=SLOW)
    publisher.call("publish", "small", "SELECT 1 AS k", key="k", kind="exact")

    def files():
        """But for the masking that is kept for another try."""
        return sorted(path for path in publisher.home.rglob("*") if "resume" not in path.parts)

    before = files()
    sql = call_sql("publish", "large", MANY, key="email", kind="email")
    cancel_when(publisher, sql, has_worked(publisher, 2))
    assert files() == before


def test_a_query_while_both_sides_work(slow):
    sql = call_sql("count", "bigco.customers", MANY, key="email")
    cancel_when(slow.querier, sql, has_worked(slow.publisher, 0.5))

    assert_idle(slow.querier)
    assert slow.querier.value("SELECT count(*) FROM psi.audit WHERE outcome = 'cancelled'") == 1
    assert slow.count() == 100


def test_a_query_that_waits_for_its_partner(published):
    with Proxy(published.port, "stall") as proxy:
        published.route(proxy.port)
        cancel_when(published.querier, published.join_sql(), proxy.faulted.is_set)
    published.route(published.port)
    assert published.keys_left() == 10_000_000
    assert published.count() == 100


def test_running_work_shows_in_progress(slow):
    publisher = slow.publisher
    sql = call_sql("publish", "large", MANY, key="email", kind="email")
    watch = "SELECT * FROM psi.progress WHERE operation = 'publish' AND dataset = 'large'"
    cancel_when(publisher, sql, lambda: publisher.sql(watch, session="watcher"))
