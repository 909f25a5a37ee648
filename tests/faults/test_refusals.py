"""Each way to be turned away has its own error, and the server goes on serving."""

import socket

from tests.harness import fails


def test_an_unknown_identity(published, start):
    stranger = start("stranger", type(published.querier))
    stranger.call("add_partner", "bigco", published.publisher.identity, url=published.url)
    with fails("policy", "identity"):
        stranger.call("count", "bigco.customers", "SELECT 'a@b.example' AS email", key="email")
    with fails("policy", "add_partner"):
        stranger.sql("SELECT * FROM psi.offers('bigco')")
    assert published.count() == 100


def test_a_dropped_partner_is_unknown_at_once(published):
    assert published.count() == 100
    published.publisher.call("drop_partner", "acme")
    with fails("policy", "identity"):
        published.count()


def test_a_wrong_server_identity(published):
    assert published.count() == 100
    published.querier.call("add_partner", "bigco", "sha256:" + "ab" * 32, replace=True)
    with fails("peer", f"identity.*{published.publisher.identity}"):
        published.count()
    published.querier.call("add_partner", "bigco", published.publisher.identity, replace=True)
    assert published.count() == 100


def test_one_partners_grant_is_not_anothers(published, start):
    other = start("other", type(published.querier))
    other.call("add_partner", "bigco", published.publisher.identity, url=published.url)
    published.publisher.call("add_partner", "other", other.identity)

    assert other.sql("SELECT * FROM psi.offers('bigco')") == []
    with fails("policy", "grant"):
        other.call("count", "bigco.customers", "SELECT 'a@b.example' AS email", key="email")
    assert published.count() == 100


def test_a_revoked_grant_binds_a_querier_that_has_the_filter(published):
    assert published.count() == 100
    published.publisher.call("revoke", "customers", "acme")
    with fails("policy", "grant"):
        published.count()
    published.publisher.call("grant", "customers", "acme", max_keys=400)
    assert published.count() == 100


def test_a_spent_budget(published):
    published.publisher.call("grant", "customers", "acme", max_keys=201)
    assert published.count() == 100
    with fails("policy", "budget"):
        published.count()
    assert published.count("SELECT * FROM leads WHERE n = 900") == 1


def test_a_join_on_a_count_dataset(published):
    published.publish(dataset="counted", reveal="count")
    with fails("policy", r"psi\.count"):
        published.join(dataset="counted")
    assert published.count(dataset="counted") == 100


def test_an_unreachable_partner(published):
    assert published.count() == 100
    published.publisher.sql("SELECT * FROM psi.stop()")
    with fails("network", f"127.0.0.1:{published.port}"):
        published.count()
    published.serve(published.port)
    assert published.count() == 100


def test_an_address_in_use(published):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        with fails("local", address):
            published.querier.call("serve", address)


def test_clients_that_speak_no_tls_or_say_nothing(published):
    address = ("127.0.0.1", published.port)
    with socket.create_connection(address), socket.create_connection(address, 10) as plain:
        plain.sendall(b"GET / HTTP/1.1\r\n\r\n")
        assert b"HTTP" not in plain.recv(100)
        assert published.count() == 100


def test_a_revoke_ends_a_running_query(published):
    published.querier.create_emails("many", range(600_000))
    running = published.querier.submit(published.join_sql("many"))
    while not published.publisher.sql("SELECT 1 FROM psi.progress WHERE done > 0"):
        assert not running.done()
    published.publisher.call("revoke", "customers", "acme")
    with fails("policy", "grant"):
        running.result()
