"""`/healthz` and `/readyz`.

A thread of their own serves them, so that a busy event loop does not fail a probe, and a stuck one
is reported as such.
"""

import socket
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

STUCK_AFTER = 60.0
_CLIENT_TIMEOUT = 5


class Probes:
    def __init__(self) -> None:
        self._heard = time.monotonic()
        self._stuck: str | None = None
        self._missing: Sequence[str] = ["still starting"]
        self._socket: socket.socket | None = None

    def report(self, *, stuck: str | None, missing: Sequence[str]) -> None:
        """Called by the event loop every second, which is itself the sign of life."""
        self._heard, self._stuck, self._missing = time.monotonic(), stuck, missing

    def problems(self, probe: str, now: float) -> Sequence[str] | None:
        """Return None for a probe that does not exist."""
        silence = now - self._heard
        stuck = f"the event loop has stood for {silence:.0f} s" if silence > STUCK_AFTER else None
        fatal = list(filter(None, [stuck, self._stuck]))
        return {"healthz": fatal, "readyz": [*fatal, *self._missing]}.get(probe)

    def serve(self, sock: socket.socket) -> None:
        self._socket = sock
        threading.Thread(target=self._accept, args=[sock], name="probes", daemon=True).start()

    async def close(self) -> None:
        if self._socket:
            with suppress(OSError), self._socket:
                self._socket.shutdown(socket.SHUT_RDWR)  # wakes the thread in accept()

    def _accept(self, sock: socket.socket) -> None:
        while sock.fileno() >= 0:
            try:
                client = sock.accept()
                threading.Thread(target=self._answer, args=client, daemon=True).start()
            except (OSError, RuntimeError):  # closed, or short of descriptors or threads
                time.sleep(0.1)

    def _answer(self, connection: socket.socket, address: object) -> None:
        with suppress(OSError), connection:
            _Handler(connection, address, self)  # type: ignore[arg-type]


class _Handler(BaseHTTPRequestHandler):
    server: Probes  # type: ignore[assignment]
    timeout = _CLIENT_TIMEOUT

    def do_GET(self) -> None:
        probe = self.path.partition("?")[0].strip("/").partition("/")[0]
        problems = self.server.problems(probe, time.monotonic())
        if problems is None:
            return self.send_error(404)
        body = ("\n".join(problems) or "ok").encode()
        self.send_response(503 if problems else 200)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
        return None

    def log_message(self, *_: object) -> None:
        pass
