"""The proxy's sockets. Clients cache discovery by URL, so a slot keeps its own from run to run."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from aiohttp import web

from trimtab.run.refusal import not_a_live_run
from trimtab.system import listeners
from trimtab.system.certificates import issue, new_authority


class Slot(NamedTuple):
    secure: socket.socket
    plain: socket.socket


class Slots:
    """Between runs a slot refuses every request, or one from an `async` task would hang."""

    def __init__(self, port: int) -> None:
        authority = new_authority("trimtab-proxy")
        keys = issue(authority, "trimtab-proxy", hosts=["127.0.0.1"])
        self.authority = authority.certificate_pem
        self.certificate = keys.certificate_pem + keys.key_pem
        self._tls = keys.server_context()
        secure = listeners.bind(f"127.0.0.1:{port}", "--proxy-port")
        self._slots = [Slot(secure, listeners.bind("127.0.0.1:0", "API proxy for modules"))]
        self._lent: set[Slot] = set()
        self._closed = False

    async def open(self) -> None:
        async def refuse(_: web.Request) -> web.Response:
            return not_a_live_run()

        app = web.Application()
        app.router.add_route("*", "/{path:.*}", refuse)
        self._refuser = await listeners.serve(app, None)
        self._take_back(self._slots[0])

    @contextmanager
    def lend(self) -> Iterator[Slot]:
        if not (slot := next((each for each in self._slots if each not in self._lent), None)):
            slot = Slot(*(socket.create_server(("127.0.0.1", 0)) for _ in range(2)))
            self._slots.append(slot)
        self._lent.add(slot)
        for sock in slot:
            self._refuser.put_down(sock)
        try:
            yield slot
        finally:
            self._lent.remove(slot)
            if not self._closed:
                self._take_back(slot)

    async def close(self) -> None:
        self._closed = True
        await self._refuser.close()
        for slot in self._slots:
            slot.secure.close()
            slot.plain.close()

    def _take_back(self, slot: Slot) -> None:
        self._refuser.take_up(slot.secure, lambda: self._tls)
        self._refuser.take_up(slot.plain)
