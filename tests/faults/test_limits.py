"""Past each limit of docs/limits.md the server refuses or makes room, and serves a partner."""

import os
import socket
import ssl
from contextlib import ExitStack, suppress

import pyarrow as pa
import pytest
from pyarrow import flight

from tests.flight_client import FRAME, Identity, Querier, Refused, control, payloads_of
from tests.harness import ENGINES, Pair, fails
from tests.harness.pair import with_tables

MIB = 1 << 20
CALLS, CALLS_PER_CONNECTION = 48, 4


class Hog(ExitStack):
    """A second partner, which takes all it can. What it opens stays open until the test ends."""

    def __init__(self, pair, folder):
        super().__init__()
        self.pair, self.identity, self.publisher = pair, Identity(folder), pair.publisher.identity
        self.clients, self.calls = [], 0
        pair.publisher.call("add_partner", "hog", self.identity.name)
        pair.publisher.call("grant", "customers", "hog", max_keys=1_000_000)

    def tcp(self):
        return self.enter_context(socket.create_connection(("127.0.0.1", self.pair.port), 30))

    def tls(self, identity, wait=True):
        """With `wait`, the server has taken the connection in."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        context.load_cert_chain(identity.certificate, identity.key)
        connection = self.enter_context(context.wrap_socket(self.tcp()))
        assert not wait or connection.recv(1)
        return connection

    def querier(self):
        """One with room on its connection for another call."""
        if self.calls % CALLS_PER_CONNECTION == 0:
            self.clients.append(
                self.enter_context(Querier(self.identity, self.pair.url, self.publisher))
            )
        self.calls += 1
        return self.clients[-1]

    def pin(self, dataset):
        with Querier(self.identity, self.pair.url, self.publisher) as querier:
            [offer] = querier.offers(control(query_id="q", operation="join", dataset=dataset))
        return {"query_id": "q", "dataset": dataset, "manifest": offer["manifest"]}

    def begin_query(self, pin):
        """It is charged, and then waits for our keys."""
        querier = self.querier()
        descriptor = flight.FlightDescriptor.for_command(control(operation="join", keys=1, **pin))
        with querier.failures():
            writer, reader = querier.client.do_exchange(descriptor)
            self.callback(reader.cancel)
            assert next(payloads_of(reader)) == b""
        return querier, writer, reader


@pytest.fixture(params=ENGINES)
def served(request, start):
    return with_tables(Pair(start("bigco", ENGINES[request.param]), start("acme")))


@pytest.fixture
def hog(served, tmp_path):
    with Hog(served, tmp_path / "hog") as hog:
        yield hog


def descriptors(party):
    counts = [0]
    for pid in party.pids():
        with suppress(FileNotFoundError):
            counts.append(len(os.listdir(f"/proc/{pid}/fd")))
    return max(counts)


def is_closed(connection):
    connection.setblocking(False)
    try:
        while connection.recv(1000):
            pass
    except (BlockingIOError, ssl.SSLWantReadError):
        return False
    except OSError:
        pass
    return True


def test_silent_and_slow_handshakes_starve_nobody(served, hog):
    before = descriptors(served.publisher)
    for number in range(400):
        # Every other one begins a TLS record that it never ends.
        hog.tcp().sendall(b"\x16\x03\x01\x01\x00\x01"[: number % 2 * 6])
    assert served.count() == 100
    assert descriptors(served.publisher) < before + 128 + 32


def test_idle_connections_give_way(served, hog, tmp_path):
    before, stranger = descriptors(served.publisher), Identity(tmp_path / "stranger")
    idle = [hog.tls(hog.identity) for _ in range(140)]
    strangers = [hog.tls(stranger) for _ in range(40)]
    assert served.count() == 100
    assert [is_closed(connection) for connection in idle] == [True] * 12 + [False] * 128
    assert all(map(is_closed, strangers[:24]))
    assert descriptors(served.publisher) < before + 128 + 16 + 32
    assert hog.querier().join("customers", ["user1@example.com"]) == {"user1@example.com"}


def test_a_partners_stalled_queries_hold_up_only_its_own(served, hog):
    pin = hog.pin("customers")
    stalled = [hog.begin_query(pin) for _ in range(CALLS)]
    with pytest.raises(Refused, match=f"busy: .* at most {CALLS} of your calls"):
        hog.begin_query(pin)
    assert served.count() == 100
    spent = "SELECT keys_spent FROM psi.grants WHERE partner = 'hog'"
    assert served.publisher.value(spent) == len(stalled)


def test_downloads_that_are_not_read_hold_little_memory(served, hog):
    wide = "SELECT email, repeat('x', 5000) AS note FROM customers"
    served.publish(wide, "wide", share="note", max_share_bytes=6000)
    served.publisher.call("grant", "wide", "hog", max_keys=1)
    ticket = flight.Ticket(control(parts=["cells-00000"] * 3, **hog.pin("wide")))
    before = served.publisher.memory_bytes()
    for _ in range(16):
        reader = hog.querier().client.do_get(ticket)
        hog.callback(reader.cancel)
        assert len(next(payloads_of(reader))) == MIB
    assert served.publisher.memory_bytes() < before + 16 * 10 * MIB + 32 * MIB
    matched = "SELECT length(shared->>'note') FROM psi.match('bigco.wide', 'leads', key := 'email')"
    assert served.querier.sql(matched) == [(5000,)] * 100


def test_a_message_that_is_too_large(served, hog):
    querier, writer, reader = hog.begin_query(hog.pin("customers"))
    with suppress(flight.FlightError, pa.ArrowException):
        writer.begin(FRAME)
        writer.write_batch(pa.record_batch([[bytes(3 * MIB)]], schema=FRAME))
    with pytest.raises(Refused, match=f"too large.* {2 * MIB} bytes"), querier.failures():
        next(payloads_of(reader))
    with pytest.raises(pa.ArrowException, match="too large"):
        querier.client.do_get(flight.Ticket(bytes(3 * MIB)))
    assert served.count() == 100


def test_a_query_that_falls_silent_is_ended(served, hog):
    served.publisher.sql("SELECT * FROM psi.stop()")
    served.publisher.configure("timeout", 3)
    served.serve()
    querier, _, reader = hog.begin_query(hog.pin("customers"))
    with pytest.raises(Refused, match=r"timeout: .*silent for 3 s"), querier.failures():
        next(payloads_of(reader))


def test_peers_that_vanish_raise_no_signal_in_the_host(served, hog):
    """The server is still answering their pings when they have gone."""
    preface = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0"
    ping = b"\0\0\x08\x06\0\0\0\0\0" + bytes(8)
    for _ in range(10):
        with (
            hog.tls(hog.identity, wait=False) as connection,
            suppress(ConnectionError, ssl.SSLError),
        ):
            connection.sendall(preface + ping * 2000)
    assert served.count() == 100


def test_a_key_that_is_too_long(served):
    source = f"SELECT repeat('x', {16 * MIB} + n) AS email FROM generate_series(0, {{}}) g(n)"
    publisher = served.publisher
    assert served.publish(source.format(0), "long", kind="text")["keys"] == 1
    with fails("call", f'"email": a key has {16 * MIB + 1} bytes, over the limit of 16 MiB'):
        publisher.call("refresh", "long", source.format(1))
    with fails("call", "over the limit of 16 MiB"):
        served.count(source.format(1), "long")
    assert served.keys_left("long") == 10_000_000
    assert served.count(source.format(0), "long") == 1
