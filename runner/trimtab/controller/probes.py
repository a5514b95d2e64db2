"""`/healthz` and `/readyz`.

A thread of their own serves them, so that a busy event loop does not fail a probe, and a stuck one
is reported as such.
"""

import asyncio
import socket
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future

from aiohttp import web

from trimtab.system import listeners

STUCK_AFTER = 60.0
_CLIENT_TIMEOUT = 5


class Probes:
    def __init__(self) -> None:
        self._heard = time.monotonic()
        self._stuck: str | None = None
        self._missing: Sequence[str] = ["still starting"]
        self._closing: Future[None] = Future()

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
        threading.Thread(
            target=asyncio.run, args=[self._serve(sock)], name="probes", daemon=True
        ).start()

    async def close(self) -> None:
        self._closing.set_result(None)

    async def _serve(self, sock: socket.socket) -> None:
        app = web.Application()
        app.router.add_get("/{probe}{check:(/.*)?}", self._answer)
        listener = await listeners.serve(app, sock, keepalive_timeout=_CLIENT_TIMEOUT)
        await asyncio.wrap_future(self._closing)
        await listener.close()

    async def _answer(self, request: web.Request) -> web.Response:
        problems = self.problems(request.match_info["probe"], time.monotonic())
        if problems is None:
            raise web.HTTPNotFound
        response = web.Response(status=503 if problems else 200, text="\n".join(problems) or "ok")
        response.force_close()
        return response
