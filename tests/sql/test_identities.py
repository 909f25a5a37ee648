"""Budgets and saved answers belong to an identity, whatever names it has."""

from tests.harness import fails
from tests.harness.aggregates import cells, publish, series
from tests.harness.exchange import carry, result, send_filter, send_request, send_response
from tests.harness.party import call_sql

STRANGER = "sha256:" + "ab" * 32


def spent(pair):
    return pair.publisher.sql(
        "SELECT partner, keys_spent, epsilon_spent FROM psi.grants ORDER BY partner"
    )


def test_spending_follows_a_rename_and_a_changeover(pair):
    bigco, acme = pair.publisher, pair.querier
    terms = {"max_keys": 1000, "epsilon": 1, "max_epsilon": 3, "trust": "honest"}
    publish(pair, series("1", 10), terms)
    cells(pair, series("1", 5))

    bigco.call("drop_partner", "acme")
    bigco.call("add_partner", "renamed", acme.identity)
    bigco.call("grant", "customers", "renamed", **terms)
    cells(pair, series("1", 5))
    assert spent(pair) == [("renamed", 10, 2)]

    old, new = acme.identity, acme.call("rotate_identity")["identity"]
    bigco.call("add_partner", "renamed", f"{old}, {new}")
    bigco.call("add_partner", "renamed", new)
    cells(pair, series("1", 5))
    bigco.call("drop_partner", "renamed")
    for name, identity in ("by_old", old), ("by_new", new):
        bigco.call("add_partner", name, identity)
        bigco.call("grant", "customers", name, **terms)
    assert spent(pair) == [("by_new", 15, 3), ("by_old", 15, 3)]
    with fails("policy", "max_epsilon"):
        cells(pair, series("1", 5))


def test_spending_does_not_pass_with_a_name(published):
    bigco, identity = published.publisher, published.querier.identity
    published.count()
    with fails("call", "replace := true"):
        bigco.call("add_partner", "acme", STRANGER)
    with fails("call", "replace := true"):
        bigco.call("add_partner", "acme", "none")
    bigco.call("add_partner", "acme", STRANGER, replace=True)
    assert spent(published) == [("acme", 0, 0)]
    bigco.call("add_partner", "acme", identity, replace=True)
    assert spent(published) == [("acme", 200, 0)]

    bigco.call("drop_partner", "acme")
    bigco.call("add_partner", "acme", STRANGER)
    bigco.call("grant", "customers", "acme", max_keys=1)
    assert spent(published) == [("acme", 0, 0)]


def test_several_names_share_their_spending_and_use_any_grant_in_force(published):
    bigco = published.publisher
    bigco.call("add_partner", "alias", published.querier.identity)
    bigco.call("grant", "customers", "alias", max_keys=600)
    bigco.call("grant", "customers", "acme", expires="2020-01-01 00:00:00+00")
    assert published.count() == 100
    send_filter(published)
    send_request(published)
    send_response(published)

    bigco.call("grant", "customers", "acme", max_keys=500, expires="2999-01-01 00:00:00+00")
    assert published.keys_left() == 200
    assert published.count() == 100
    with fails("policy", "budget"):
        published.count()
    assert spent(published) == [("acme", 600, 0), ("alias", 600, 0)]


def test_the_next_company_of_a_name_gets_nothing_of_the_last(published, start):
    acme, other = published.querier, start("other")
    other.create_emails("customers", range(1090, 1100))
    other.call("add_partner", "acme", acme.identity)
    other.call("publish", "customers", "customers", key="email", kind="email")
    other.call("grant", "customers", "acme", max_keys=10_000)
    url = other.call("serve", "127.0.0.1:0")["url"]
    for drop in True, False:
        acme.call("add_partner", "bigco", published.publisher.identity, published.url, replace=True)
        assert published.count(run_id="nightly") == 100
        send_filter(published)
        send_request(published)
        send_response(published)
        runs = {path: path.read_bytes() for path in acme.home.glob("runs/*/*")}

        if drop:
            acme.call("drop_partner", "bigco")
        acme.call("add_partner", "bigco", other.identity, url, replace=not drop)
        assert not [*acme.home.glob("runs/*"), *acme.cache.glob("*")]
        with fails("call", "is not here"):
            send_request(published)
        # As on a standby, which keeps its own files.
        for path, saved in runs.items():
            path.parent.mkdir(exist_ok=True)
            path.parent.chmod(0o777)
            path.write_bytes(saved)
            path.chmod(0o666)
        assert published.count(run_id="nightly") == 10

        acme.call("add_partner", "bigco", published.publisher.identity, replace=True)
        send_filter(published)
        with fails("call", "answers no request"):
            result(published)


def test_listing_a_second_identity_forgets_nothing(published):
    published.count(run_id="nightly")
    send_filter(published)
    send_request(published)
    send_response(published)
    both = f"{published.publisher.identity}, {STRANGER}"
    published.querier.sql(call_sql("add_partner", "bigco", both))
    assert result(published)[0][0] == published.count(run_id="nightly") == 100
    assert spent(published) == [("acme", 400, 0)]


def test_a_changeover_does_not_take_in_another_partner(pair):
    pair.publisher.call("add_partner", "rival", STRANGER)
    both = f"{pair.querier.identity}, {STRANGER}"
    with fails("call", "two partners, 'acme' and 'rival'"):
        pair.publisher.call("add_partner", "acme", both)
    pair.publisher.call("add_partner", "acme", both, replace=True)


def test_a_repeated_response_is_free_whichever_name_has_room(pair):
    publish(pair, series("1", 10), {"max_keys": 5, "epsilon": 1})
    pair.publisher.call("add_partner", "alias", pair.querier.identity)
    pair.publisher.call("grant", "customers", "alias", max_keys=100, epsilon=2, trust="honest")
    send_filter(pair)
    request = call_sql("request", "bigco.customers", series("1", 5), key="k", protocol="oprf")
    carry(pair.querier, request, pair.publisher, "request")
    send_response(pair)
    send_response(pair)
    assert spent(pair) == [("acme", 5, 1), ("alias", 5, 1)]
