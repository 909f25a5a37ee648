"""A TCP relay on loopback that counts bytes and can play a bad network."""

import queue
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import suppress

LOOPBACK = "127.0.0.1"


class Proxy:
    """Relays to `port` on loopback. Faults apply once `fault_after` bytes have come back.

    `stall` relays nothing more and leaves the connection open, `cut` closes it, and `linger`
    relays everything but never passes on a close. `delay` holds each byte that many seconds,
    and `mbps` limits each direction of each connection.
    """

    def __init__(
        self,
        port: int,
        fault: str | None = None,
        fault_after: int = 0,
        delay: float = 0,
        mbps: float = 0,
    ) -> None:
        self.delay = delay
        self.mbps = mbps
        self.fault = fault
        self.fault_after = fault_after
        self.faulted = threading.Event()
        self.bytes_up = 0
        self.bytes_down = 0
        self._target = port
        self._lock = threading.Lock()
        self._sockets: list[socket.socket] = []
        self._closed = False
        self._listener = socket.create_server((LOOPBACK, 0))
        self.port: int = self._listener.getsockname()[1]
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def __enter__(self) -> "Proxy":
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        # Closing a listener does not wake `accept` on every system; a last client does.
        socket.create_connection((LOOPBACK, self.port)).close()
        self._acceptor.join()
        for each in [self._listener, *self._sockets]:
            shut(each, socket.SHUT_RDWR)
            each.close()

    @property
    def total_bytes(self) -> int:
        return self.bytes_up + self.bytes_down

    def _accept(self) -> None:
        while True:
            client, _ = self._listener.accept()
            self._sockets.append(client)
            if self._closed:
                return
            try:
                server = socket.create_connection((LOOPBACK, self._target))
            except OSError:
                client.close()
                continue
            self._sockets.append(server)
            for source, sink in (client, server), (server, client):
                sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                args = (source, sink, source is server)
                threading.Thread(target=self._relay, args=args, daemon=True).start()

    def _relay(self, source: socket.socket, sink: socket.socket, down: bool) -> None:
        with suppress(OSError):
            for data in self._paced(self._receive(source)):
                if down and self.fault in ("stall", "cut"):
                    room = max(self.fault_after - self.bytes_down, 0)
                    if len(data) > room:
                        self._send(sink, data[:room], down)
                        self.faulted.set()
                        if self.fault == "cut":
                            shut(source, socket.SHUT_RDWR)
                            shut(sink, socket.SHUT_RDWR)
                        return
                self._send(sink, data, down)
        if self.fault != "linger":
            shut(sink, socket.SHUT_WR)

    def _paced(self, pieces: Iterator[bytes]) -> Iterator[bytes]:
        free_at = 0.0
        for data in pieces:
            if self.mbps:
                # The margin makes up for oversleeping.
                free_at = max(free_at, time.monotonic() - 0.005) + 8e-6 * len(data) / self.mbps
                time.sleep(max(free_at - time.monotonic(), 0))
            yield data

    def _receive(self, source: socket.socket) -> Iterator[bytes]:
        # Small pieces keep a limited rate even, and large ones spare the parties' cores.
        piece_bytes = 1 << 16 if self.mbps else 1 << 20
        pieces = iter(lambda: source.recv(piece_bytes), b"")
        if not self.delay:
            yield from pieces
            return
        in_flight: queue.SimpleQueue[tuple[float, bytes] | None] = queue.SimpleQueue()

        def read() -> None:
            with suppress(OSError):
                for data in pieces:
                    in_flight.put((time.monotonic() + self.delay, data))
            in_flight.put(None)

        threading.Thread(target=read, daemon=True).start()
        while piece := in_flight.get():
            due_at, data = piece
            if (wait := due_at - time.monotonic()) > 0:
                time.sleep(wait)
            yield data

    def _send(self, sink: socket.socket, data: bytes, down: bool) -> None:
        with self._lock:
            if down:
                self.bytes_down += len(data)
            else:
                self.bytes_up += len(data)
        sink.sendall(data)


def shut(connection: socket.socket, how: int) -> None:
    with suppress(OSError):
        connection.shutdown(how)
