"""A loopback stand-in for a load balancer, which fails on demand in the ways that real ones do."""

import selectors
import socket
import struct
import threading
from contextlib import suppress
from urllib.parse import urlsplit


class TcpRelay:
    def __init__(self, upstream_url):
        self._upstream = ("127.0.0.1", urlsplit(upstream_url).port)
        # A port that is bound by number stays ours while we are not listening.
        with socket.create_server(("127.0.0.1", 0)) as finder:
            address = finder.getsockname()
        self._listener = socket.create_server(address)
        self.url = f"https://127.0.0.1:{address[1]}"
        self._sockets, self._frozen = set(), set()
        self._swallowing = self._closed = False
        self._listening = threading.Event()
        self._listening.set()
        threading.Thread(target=self._accept, daemon=True).start()

    def freeze(self):
        """Open connections go silent for good. New ones work."""
        self._frozen |= self._sockets

    def blackhole(self):
        """Open connections and new ones go silent."""
        self._swallowing = True
        self.freeze()

    def refuse(self):
        """Open connections are reset, and new ones refused."""
        self._listening.clear()
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RD)
        self.reset()

    def reset(self):
        for each in list(self._sockets):
            with suppress(OSError):
                each.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                each.shutdown(socket.SHUT_RDWR)

    def heal(self):
        """New connections work again. Those that went silent stay so."""
        self._swallowing = False
        self._listener.listen()
        self._listening.set()

    def close(self):
        self.refuse()
        self._closed = True
        self._listening.set()
        self._listener.close()

    def _accept(self):
        while self._listening.wait() and not self._closed:
            with suppress(OSError):
                client, _ = self._listener.accept()
                threading.Thread(target=self._carry, args=[client], daemon=True).start()

    def _carry(self, client):
        self._sockets.add(client)
        if self._swallowing:
            self._frozen.add(client)
        with (
            suppress(OSError),
            client,
            socket.create_connection(self._upstream) as server,
            selectors.DefaultSelector() as selector,
        ):
            for source, sink in ((client, server), (server, client)):
                source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                selector.register(source, selectors.EVENT_READ, sink)
            while self._pass_on(selector, client):
                pass
        self._sockets.discard(client)
        self._frozen.discard(client)

    def _pass_on(self, selector, client):
        for key, _ in selector.select():
            data = key.fileobj.recv(2**16)
            if not data and (key.fileobj is client or client not in self._frozen):
                return False
            if not data:
                selector.unregister(key.fileobj)
            elif client not in self._frozen:
                key.data.sendall(data)
        return True
