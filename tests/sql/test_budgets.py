"""Budgets under concurrency and over time. tests/sql/grants.slt has the plain cases."""

import time

from tests.harness import fails

COUNT = "SELECT matches FROM psi.count('bigco.customers', 'leads', key := 'email')"


def test_concurrent_queries_cannot_overspend(published):
    publisher, querier = published.publisher, published.querier
    # Each round leaves room for two of its six queries.
    for round_ in range(1, 6):
        publisher.call("grant", "customers", "acme", max_keys=400 * round_ + 199)
        queries = [querier.submit(COUNT, session=f"analyst{n}") for n in range(6)]
        refused = [query for query in queries if query.exception()]

        assert [query.result().rows for query in queries if query not in refused] == [[(100,)]] * 2
        for query in refused:
            with fails("policy", "budget"):
                query.result()
        assert published.keys_left() == 199


def test_two_servers_on_one_home_share_the_budget(duckdb_pair, start):
    pair = duckdb_pair
    twin = start("twin", in_memory=True)
    twin.configure("home", pair.publisher.home)
    url = twin.call("serve", "127.0.0.1:0")["url"]
    second = start("second", in_memory=True)
    second.configure("home", pair.querier.home)
    second.create_emails("leads", range(900, 1100))
    pair.publisher.call("grant", "customers", "acme", max_keys=200)

    assert pair.count() == 100
    second.call("add_partner", "bigco", twin.identity, url=url)
    with fails("policy", "budget"):
        second.sql(COUNT)


def test_spending_leaves_the_rolling_window(published):
    published.publisher.call("grant", "customers", "acme", max_keys=200, period="1 hour")
    assert published.count() == 100
    with fails("policy", "budget"):
        published.count()

    published.publisher.call("grant", "customers", "acme", period="1 second")
    time.sleep(2.1)
    assert published.count() == 100


def test_one_written_call_is_charged_once(published):
    matches = "(SELECT matches FROM psi.count('bigco.customers', 'leads', key := 'email'))"
    expressions = [
        f"{matches} BETWEEN 1 AND 1000",
        f"nullif({matches}, 0) = 100",
        f"CASE {matches} WHEN 1 THEN false WHEN 2 THEN false WHEN 100 THEN true END",
    ]
    statements = [f"SELECT {expression}" for expression in expressions]
    if published.querier.engine == "duckdb":
        match = "psi.match('bigco.customers', 'leads', key := 'email')"
        pivot = f"PIVOT (SELECT status FROM {match}) ON status IN ('matched') USING count(*)"
        statements.append(f"SELECT matched = 100 FROM ({pivot})")
    for times, statement in enumerate(statements * 2, 1):
        assert published.querier.value(statement) is True
        assert published.keys_left() == 10_000_000 - 200 * times, statement
