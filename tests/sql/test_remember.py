"""Kept answers: a night pays only for its new keys."""

from tests.harness import Proxy, fails
from tests.harness.party import call_sql


def spent(pair):
    return pair.publisher.value("SELECT keys_spent FROM psi.grants")


def first_matches(pair):
    sql = call_sql("match", "bigco.customers", "leads", key="email", id="n", remember=True)
    return dict(pair.querier.sql(f"SELECT id::int, first_matched_at::text FROM ({sql}) m"))


def test_a_repeat_is_free_and_sees_the_current_version(published):
    pair = published
    first = first_matches(pair)
    assert sorted(first) == list(range(900, 1000))
    assert spent(pair) == 200
    assert first_matches(pair) == first
    assert spent(pair) == 200

    pair.publisher.sql("UPDATE customers SET email = 'user1050@example.com' WHERE n = 900")
    pair.publisher.call("refresh", "customers")
    pair.querier.sql("INSERT INTO leads VALUES (5, 'user5@example.com')")
    second = first_matches(pair)
    assert sorted(second) == [5, *range(901, 1000), 1050]
    assert spent(pair) == 201
    assert [n for n in sorted(second) if second[n] != first[901]] == [5, 1050]

    assert pair.count(remember=True, pad_to=7) == 101
    assert spent(pair) == 208
    assert pair.count() == 101
    assert spent(pair) == 409
    pair.publisher.call("rotate", "customers")
    assert first_matches(pair) == second
    assert spent(pair) == 610

    pair.publisher.call("revoke", "customers", "acme")
    with fails("policy", "no grant"):
        pair.count(remember=True)


def test_purge_and_drop_partner_erase_the_answers(published):
    pair, home = published, published.querier.home
    for erase in ("purge", "bigco.customers"), ("drop_partner", "bigco"):
        before = spent(pair)
        assert pair.count(remember=True) == 100
        assert spent(pair) == before + 200
        assert list(home.glob("kept/*/answers"))
        pair.querier.call(*erase)
        assert not list(home.glob("kept/*"))


def test_a_cut_query_keeps_nothing(duckdb_pair):
    pair = duckdb_pair
    pair.querier.create_emails("many", range(500, 20_500))
    pair.count()
    with Proxy(pair.port, "cut", fault_after=300_000) as proxy:
        pair.route(proxy.port)
        with fails("network", ""):
            pair.count("many", remember=True)
    pair.route(pair.port)
    before = spent(pair)
    assert pair.count("many", remember=True) == 500
    assert spent(pair) == before + 20_000


def test_what_is_sent_does_not_depend_on_what_matched(duckdb_pair):
    pair = duckdb_pair
    pair.querier.create_emails("more", range(7))
    for name, options in ("loose", {"fpr": 0.5}), ("none", {"source": "FROM customers LIMIT 1"}):
        pair.publish(dataset=name, **options)
    for source, charge in ("leads", 200), ("FROM leads UNION FROM more", 7):
        for name in "customers", "loose", "none":
            before = pair.keys_left(name)
            pair.count(source, name, remember=True)
            assert before - pair.keys_left(name) == charge


def test_only_lasting_answers_are_remembered(duckdb_pair):
    for options in {"reveal": "count"}, {"protocol": "vole"}:
        duckdb_pair.publish(replace=True, **options)
        with fails("policy", "remember needs"):
            duckdb_pair.count(remember=True)
    assert spent(duckdb_pair) == 0
