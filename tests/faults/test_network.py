"""A bad network gives a retryable error or the right answer, and never a hang."""

import time

import pytest

from tests.harness import Proxy, fails
from tests.harness.pairings import in_turn

# Bytes from the publisher before the fault: in the handshake, the filter, and the answer.
MOMENTS = {"handshake": 0, "download": 30_000, "answer": 300_000}


@pytest.fixture
def large(pair):
    """The filter takes about 100 kB and the answer 640 kB."""
    pair.publisher.create_emails("customers", range(20_000))
    pair.querier.create_emails("leads", range(10_000, 30_000))
    pair.publish()
    return pair


@in_turn("moment", MOMENTS)
def test_a_partner_that_stalls(large, moment):
    large.querier.configure("timeout", 2)
    with Proxy(large.port, "stall", MOMENTS[moment]) as proxy:
        large.route(proxy.port)
        began = time.monotonic()
        with fails("network", "psi[._]timeout"):
            large.count()
        assert proxy.faulted.is_set()
        assert time.monotonic() - began < 20

        large.querier.configure("timeout", 60)
        large.route(large.port)
        assert large.count() == 10_000


@pytest.mark.parametrize("moment", MOMENTS)
def test_a_connection_that_breaks(large, moment):
    with Proxy(large.port, "cut", MOMENTS[moment]) as proxy:
        large.route(proxy.port)
        with fails("network", "bigco"):
            large.count()
        assert proxy.faulted.is_set()
    large.route(large.port)
    assert large.count() == 10_000


def test_a_connection_that_is_never_closed(published):
    with Proxy(published.port, "linger") as proxy:
        published.route(proxy.port)
        assert published.querier.submit(published.join_sql()).result(timeout=20).rows
        assert published.publisher.submit("SELECT * FROM psi.stop()").result(timeout=20)


def test_a_cached_filter_is_not_sent_again(large):
    assert large.count() == 10_000
    with Proxy(large.port) as proxy:
        large.route(proxy.port)
        assert large.count() == 10_000
    assert 64 * 20_000 <= proxy.total_bytes <= 66 * 20_000 + 16 * 1024
