"""The receipts of one shard, for as long as this replica holds it.

A receipt is withdrawn before each play, so one that is found is always that of the last run.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence

from trimtab.config.needs import RECEIPTS_KEY
from trimtab.controller.skipping.receipt import Receipt
from trimtab.controller.skipping.store import RECEIPT_PREFIX, Store
from trimtab.kube.errors import ApiError, KubeError
from trimtab.kube.route import Fence
from trimtab.model.objects import GVK, Key
from trimtab.system.warnings import StandingWarnings

_LONGEST_RECEIPT = 64 * 2**10
_RETRY_SECONDS = 5


class UnkeptError(Exception):
    """A receipt cannot be stored."""


class Ledger:
    def __init__(
        self,
        store: Store,
        kinds: Sequence[GVK],
        holds: Callable[[Key], bool],
        fence: Fence,
        warnings: StandingWarnings,
    ) -> None:
        self._store, self._kinds, self._holds = store, kinds, holds
        self._fence, self._warnings = fence, warnings
        self._sealed: dict[Key, str] = {}
        """For each Lease that may exist. Its text is empty once it no longer counts."""
        self._loading = asyncio.Lock()
        self._is_loaded, self._failed_at, self._trouble = False, -float("inf"), ""
        self._played: set[Key] = set()
        """Before the receipts could be loaded."""

    def __iter__(self) -> Iterator[Key]:
        return iter(list(self._sealed))

    async def load(self) -> bool:
        """Say whether the receipts are there. After a failure, a later call tries again."""
        async with self._loading:
            if not self._is_loaded and time.monotonic() > self._failed_at + _RETRY_SECONDS:
                self._is_loaded = await self._try(self._load)
                self._failed_at = time.monotonic()
        return self._is_loaded

    def find(self, key: Key) -> Receipt | None:
        text = self._sealed.get(key)
        return self._store.open(key, text) if text else None

    async def keep(self, key: Key, receipt: Receipt) -> None:
        if key.name.startswith(RECEIPT_PREFIX):  # under a watch of Leases, there would be no end
            raise UnkeptError("it is itself a receipt")
        if await self.load():
            if len(text := self._store.seal(key, receipt)) > _LONGEST_RECEIPT:
                raise UnkeptError("the last run had too many inputs to store")
            if await self._try(lambda: self._store.put(key, text, self._fence)):
                self._sealed[key] = text
                return
            self._sealed[key] = ""  # it may have arrived all the same
        raise UnkeptError(f"the last run's inputs cannot be stored: {self._trouble}")

    async def withdraw(self, key: Key) -> None:
        if not await self.load():
            self._played.add(key)
        elif key in self._sealed:
            self._sealed[key] = ""
            if await self._try(lambda: self._store.remove(key, self._fence)):
                self._sealed.pop(key, None)

    async def _load(self) -> None:
        await self._store.unlock(self._fence)
        found = self._store.all_of(self._kinds)
        self._sealed = {key: text async for key, text in found if self._holds(key)}
        for key in self._played & self._sealed.keys():
            self._sealed[key] = ""
            await self._store.remove(key, self._fence)
        self._played.clear()

    async def _try(self, work: Callable[[], Awaitable[None]]) -> bool:
        try:
            await work()
        except KubeError as error:
            self._trouble = str(error)
            if isinstance(error, ApiError) and error.status in (403, 404, 422):
                self._warnings.warn_once(
                    "skipUnchanged cannot keep its receipts, so resources are played. In the "
                    "operator's namespace, allow list, create and delete on Leases, and get, "
                    f"create and patch on the Secret {RECEIPTS_KEY}",
                    error=str(error),
                )
            return False
        return True
