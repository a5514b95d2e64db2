"""A run's own client: it borrows the controller's credentials, and notes each right it uses."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import aiohttp
from yarl import URL

from ansible_collections.trimtab.k8s.plugins.module_utils._credentials.access import Access
from trimtab.kube.client import Client
from trimtab.kube.route import Call
from trimtab.model.footprint import Right
from trimtab.run.messages import ApiAccess, Order
from trimtab.run.proxy.target import Target
from trimtab.run.uplink import Uplink


class _ControllersLogin:
    def __init__(self, access: Access, uplink: Uplink) -> None:
        self.access, self._uplink = access, uplink

    def current(self) -> Access:
        return self.access

    async def renew(self, refused: Access) -> None:
        if self.access is refused:
            await self._uplink.renew()

    async def close(self) -> None:
        pass


class RunClient(Client):
    def __init__(
        self, order: Order, uplink: Uplink, on_request: Callable[[Right, float], None]
    ) -> None:
        super().__init__(_ControllersLogin(order.api.access, uplink), order.settings.api_server)
        self._on_request, self._given_turn = on_request, order.api.turn
        self.on_ended: Callable[[Right | None, float, float], None] = lambda *_: None
        """Is told when each request began and ended."""
        self.take_turn(order.api.turn)

    def take_api(self, api: ApiAccess) -> None:
        if api.access != self.credentials.access:
            self.credentials.access = api.access
        if api.turn != self._given_turn:
            self._given_turn = api.turn
            self.take_turn(api.turn)

    @asynccontextmanager
    async def exchange(self, call: Call) -> AsyncIterator[aiohttp.ClientResponse]:
        right, began = self._note(call), time.time()
        try:
            async with super().exchange(call) as response:
                if right and response.status == 201 and right.verb in ("patch", "update"):
                    self._on_request(right._replace(verb="create"), time.time())
                yield response
        finally:
            self.on_ended(right, began, time.time())

    async def upgrade(self, call: Call) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        self._note(call)
        return await super().upgrade(call)

    def _note(self, call: Call) -> Right | None:
        url = URL(call.target, encoded=True)
        if not (target := Target.parse(url.path, url.query)):
            return None
        self._on_request(right := target.right(call.method), time.time())
        return right
