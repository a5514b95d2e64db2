"""Stops a play whose resource is being deleted with no clean-up due: all that it made would go."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from trimtab.controller.reconcile.downlink import Downlink
from trimtab.controller.reconcile.observer import Run
from trimtab.kube.client import Client
from trimtab.kube.errors import KubeError
from trimtab.model import objects
from trimtab.model.objects import Key


class DeletedError(Exception):
    """The play was stopped, because its resource is gone or going."""


class Deletions:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._suspicions: dict[Key, asyncio.Event] = {}

    def suspect(self, key: Key) -> None:
        """A watch reports in the same way a resource that has only left its selector."""
        if suspicion := self._suspicions.get(key):
            suspicion.set()

    @contextmanager
    def heeding(self, key: Key) -> Iterator[None]:
        """Enter before the resource is read, so that no deletion can slip in between."""
        self._suspicions[key] = asyncio.Event()
        try:
            yield
        finally:
            del self._suspicions[key]

    @asynccontextmanager
    async def stopping(self, run: Run, process: Downlink, path: str) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(None) as limit:
                sentry = asyncio.create_task(self._stop_once_deleted(run, process, path, limit))
                try:
                    yield
                finally:
                    sentry.cancel()
        except TimeoutError:
            if limit.expired():
                raise DeletedError from None
            raise

    async def _stop_once_deleted(
        self, run: Run, process: Downlink, path: str, limit: asyncio.Timeout
    ) -> None:
        suspicion = self._suspicions[run.key]
        while await suspicion.wait():
            suspicion.clear()
            try:
                latest = await self._client.find(path)
            except KubeError:
                await asyncio.sleep(1)
                suspicion.set()
                continue
            await process.no_writes.wait()  # one of them may be the cause
            if process.lets_go:
                return
            gone = not latest or objects.uid(latest) != objects.uid(run.resource)
            if gone or (latest and objects.is_deleting(latest) and not run.watch.holds(latest)):
                limit.reschedule(0)
                return
