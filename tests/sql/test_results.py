"""Results equal a plain SQL join, at sizes and shapes that break other systems."""

import random

import duckdb
import pytest

from tests.harness import Pair, literal
from tests.harness.pairings import in_turn


def plain_join(customers, leads):
    """The rows of `leads` that a database holding both queries would keep."""
    with duckdb.connect() as both:
        join = f"FROM ({leads}) l SEMI JOIN ({customers}) c USING (email)"
        return sorted(both.execute(join).fetchall())


def emails(start, stop, number="n"):
    return (
        f"SELECT n, 'user' || ({number}) || '@example.com' AS email "
        f"FROM generate_series({start}, {stop - 1}) AS g(n)"
    )


def assert_equals_plain_join(pair, customers, leads):
    expected = plain_join(customers, leads)
    distinct = {email for _, email in expected}
    pair.querier.sql(f"CREATE TABLE leads AS {leads}")
    pair.publish(customers)
    pair.publish(customers, "counted", reveal="count")

    assert pair.join() == expected
    ids = pair.querier.sql("SELECT id FROM psi.match('bigco.customers', 'leads', key := 'email')")
    assert sorted(ids) == sorted((email,) for email in distinct)
    assert pair.count(dataset="counted") == len(distinct)
    return expected


@in_turn("seed", range(4))
def test_random_tables_with_repeats_and_nulls(pair, seed):
    rng = random.Random(seed)

    def table():
        keys = [f"user{n}@example.com" for n in range(1500)] + [None] * 50
        chosen = rng.choices(keys, k=rng.randrange(500, 3000))
        rows = ", ".join(f"({n}, {literal(key)})" for n, key in enumerate(chosen))
        return f"SELECT * FROM (VALUES {rows}) t(n, email)"

    assert assert_equals_plain_join(pair, table(), table())


def test_a_small_publisher_and_a_query_over_the_grpc_message_limit(pair):
    customers, leads = emails(0, 397, "n * 1000"), emails(0, 166_667)
    assert len(assert_equals_plain_join(pair, customers, leads)) == 167


def test_a_large_publisher_and_a_small_query(pair):
    customers, leads = emails(0, 200_000), emails(199_990, 200_007)
    assert len(assert_equals_plain_join(pair, customers, leads)) == 10


def test_one_key_100_000_times_on_both_sides(pair):
    repeated = emails(0, 100_000, "7")
    assert len(assert_equals_plain_join(pair, repeated, repeated)) == 100_000
    assert pair.querier.sql("SELECT keys FROM psi.offers('bigco')") == [(1,), (1,)]
    assert pair.keys_left("counted") == 10_000_000 - 1


def test_long_keys_that_differ_only_at_the_end(pair):
    keys = "SELECT n, repeat('x', 100000) || n AS email FROM generate_series({}, {}) g(n)"
    pair.publish(keys.format(1, 3), kind="exact")
    pair.querier.sql(f"CREATE TABLE leads AS {keys.format(3, 5)}")
    assert [n for n, _ in pair.join()] == [3]


@pytest.mark.parametrize(("publisher_threads", "querier_threads"), [(1, 4), (3, 1)])
def test_the_sides_may_differ_in_threads_and_memory(pair, publisher_threads, querier_threads):
    pair.publisher.configure("threads", publisher_threads)
    pair.querier.configure("threads", querier_threads)
    (pair.publisher if publisher_threads == 1 else pair.querier).configure("memory_limit", "64MB")
    assert_equals_plain_join(pair, emails(0, 30_001), emails(25_000, 35_003))


@pytest.mark.parametrize("portable", ["bigco", "acme"])
def test_the_sides_may_differ_in_kernel(start, portable):
    env = {portable: {"PSI_KERNEL": "portable"}}
    pair = Pair(*(start(name, env=env.get(name)) for name in ("bigco", "acme")))
    assert_equals_plain_join(pair, emails(0, 1001), emails(900, 1103))
