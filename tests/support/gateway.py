"""A loopback gateway before a real API server. It notes each request, and can answer in its place.

It passes a client's token on and has no rights of its own. It is an HTTP proxy to that server too.
"""

import selectors
import socket
import struct
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import urllib3

RESET = "reset"
_PASSED_ON = ("authorization", "content-type", "impersonate-")


@dataclass
class Seen:
    method: str
    path: str
    headers: Message
    time: float
    retry_after: int = 0
    """What the API server itself asked for."""


class Gateway(ThreadingHTTPServer):
    def __init__(self, cluster, tls=None, prefix=""):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(
                self.socket, server_side=True, do_handshake_on_connect=False
            )
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}{prefix}"
        self.prefix, self.upstream, self.seen = prefix, urlsplit(cluster.server), []
        self.interfere = lambda _seen: None
        """May return RESET, or a status and its headers, or nothing to pass the request on."""
        authority = cluster.kubeconfig.with_name("ca.crt")
        self.pool = urllib3.PoolManager(ca_certs=str(authority), maxsize=8, retries=False)
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def answer_first(self, answers, path):
        """Give these answers in turn to the requests for `path`, and note only those."""
        pending, self.seen = list(answers), []

        def interfere(seen):
            if seen.path.partition("?")[0] != path:
                return self.seen.remove(seen)
            return pending.pop(0) if pending else None

        self.interfere = interfere

    def server_close(self):
        self.shutdown()
        super().server_close()
        self.pool.clear()

    def handle_error(self, _request, _address):
        """Clients hang up, and refuse certificates, because tests tell them to."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def _note(self):
        self.server.seen.append(seen := Seen(self.command, self.path, self.headers, time.time()))
        return seen

    def _handle(self):
        gateway = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = gateway.interfere(seen := self._note())
        if not self.path.startswith(f"{gateway.prefix}/"):
            answer = 404, {}
        if answer == RESET:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.close_connection = True
            return
        if answer:
            self._answer(*answer, [b'{"message": "from the gateway"}'])
            return
        headers = urllib3.HTTPHeaderDict(
            [each for each in self.headers.items() if each[0].lower().startswith(_PASSED_ON)]
        )
        url = gateway.upstream.geturl() + self.path.removeprefix(gateway.prefix)
        response = gateway.pool.request(
            self.command, url, body=body or None, headers=headers, preload_content=False
        )
        names = ("Content-Type", "Audit-Id", "Retry-After")
        kept = {name: response.headers[name] for name in names if name in response.headers}
        seen.retry_after = int(kept.get("Retry-After", 0))
        self._answer(response.status, kept, response.stream())

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _handle

    def _answer(self, status, headers, chunks):
        self.send_response(status)
        for name, value in {**headers, "Transfer-Encoding": "chunked"}.items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in chunks:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def do_CONNECT(self):
        """Whichever host is asked for, the tunnel leads to the gateway's own server."""
        self._note()
        self.close_connection = True
        with (
            suppress(OSError),
            socket.create_connection(("127.0.0.1", self.server.upstream.port)) as server,
            selectors.DefaultSelector() as selector,
        ):
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            selector.register(self.connection, selectors.EVENT_READ, server)
            selector.register(server, selectors.EVENT_READ, self.connection)
            while True:
                for key, _ in selector.select():
                    if not (data := key.fileobj.recv(2**16)):
                        return
                    key.data.sendall(data)
