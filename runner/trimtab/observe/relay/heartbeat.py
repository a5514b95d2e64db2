"""Keeps this replica in the roster, and takes those that have fallen silent out of it."""

import asyncio
import math
import secrets
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from trimtab.kube.client import Client
from trimtab.kube.errors import ApiError, KubeError
from trimtab.model.objects import Object
from trimtab.observe.relay import proofs, roster
from trimtab.observe.relay.peers import Peers
from trimtab.observe.relay.roster import Replica
from trimtab.system.warnings import StandingWarnings

_BEATS_PER_LIFE = 3
_GLANCE = 1.0
_AFTER_REFUSAL = 60
_PASSING = (401, 409, 429)
_FAREWELL_TIMEOUT = 0.5


class Heartbeat:
    def __init__(
        self,
        client: Client,
        namespace: str,
        me: Replica,
        peers: Peers,
        warnings: StandingWarnings,
        *,
        shards: Callable[[], tuple[int, ...]],
        life: float,
    ) -> None:
        """Others take this replica for gone `life` seconds after its last beat."""
        self._client, self._namespace, self._me = client, namespace, me
        self._peers, self._warnings, self._shards, self._life = peers, warnings, shards, life
        self._name = f"trimtab-relay-{me.fingerprint.hex()[:12]}"
        self._passcodes: deque[str] = deque(maxlen=_BEATS_PER_LIFE + 1)
        self._announced = False

    def knows(self, passcode: str) -> bool:
        return any(proofs.same(passcode, each) for each in self._passcodes)

    async def run(self) -> None:
        due, told = 0.0, None
        while True:
            shards = self._shards()
            if on_time := time.monotonic() >= due:
                self._passcodes.append(secrets.token_urlsafe(16))
                due = time.monotonic() + self._life / _BEATS_PER_LIFE
            if on_time or shards != told:
                told = shards
                await self._beat(shards)
            await asyncio.sleep(_GLANCE)

    async def withdraw(self) -> None:
        if self._announced:
            path = roster.leases_path(self._namespace, self._name)
            with suppress(KubeError, TimeoutError):  # it expires anyway
                async with asyncio.timeout(_FAREWELL_TIMEOUT):
                    await self._client.request("DELETE", path)

    async def _beat(self, shards: tuple[int, ...]) -> None:
        try:
            await self._announce(shards)
            await self._sweep(await self._peers.survey())
        except ApiError as error:
            if error.status < 500 and error.status not in _PASSING:
                self._warnings.warn_once(
                    "Cannot keep the relay's Lease, by which `trimtab logs` and `trimtab why` find "
                    "this replica. Allow create, list, patch and delete, or pass --relay=false",
                    error=str(error),
                )
                await asyncio.sleep(0 if self._announced else _AFTER_REFUSAL)
        except KubeError:
            pass  # the watches tell of an API server that is away

    async def _announce(self, shards: tuple[int, ...]) -> None:
        me = self._me.model_copy(update={"passcode": self._passcodes[-1], "shards": shards})
        lease = {
            "metadata": {
                "name": self._name,
                "labels": {roster.LABEL: me.operator},
                "annotations": {roster.ANNOTATION: me.model_dump_json()},
            },
            "spec": {
                "holderIdentity": me.name,
                "leaseDurationSeconds": math.ceil(self._life),
                "renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
            },
        }
        try:
            path = roster.leases_path(self._namespace, self._name)
            await self._client.request("PATCH", path, lease)
        except ApiError as error:
            if error.status != 404:
                raise
            await self._client.request("POST", roster.leases_path(self._namespace), lease)
        self._announced = True

    async def _sweep(self, found: roster.Roster) -> None:
        me = self._me
        # A container that was restarted need not wait for its former self to expire.
        former = [
            metadata
            for other, metadata in found.live
            if me.pod and (other.pod, other.operator) == (me.pod, me.operator)
            if other.name != me.name
        ]
        for metadata in (*found.expired, *former):
            await self._remove(metadata)

    async def _remove(self, metadata: Object) -> None:
        path = roster.leases_path(self._namespace, metadata["name"])
        unchanged = {"preconditions": {"resourceVersion": metadata["resourceVersion"]}}
        try:
            await self._client.request("DELETE", path, unchanged)
        except ApiError as error:
            if error.status not in (404, 409):  # another was quicker, or it has come back
                raise
