"""One Lease object, read and written with the verbs that client-go uses."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import quote

from trimtab.controller.leadership import rules
from trimtab.controller.leadership.rules import ObservedLease, Timing
from trimtab.kube.client import Client
from trimtab.kube.errors import ApiError
from trimtab.model.objects import Object
from trimtab.system.deadline import now

_ATTEMPTS = 5


@dataclass(frozen=True)
class Leases:
    """The Leases of one namespace."""

    client: Client
    namespace: str
    timing: Timing

    async def request(
        self, method: str, name: str = "", body: Object | None = None, **query: str
    ) -> Object:
        path = f"/apis/coordination.k8s.io/v1/namespaces/{quote(self.namespace)}/leases"
        path += f"/{quote(name)}" if name else ""
        timeout = self.timing.request_timeout
        return await self.client.request(method, path, body, query=query, timeout=timeout)


class Lease:
    def __init__(
        self, leases: Leases, name: str, identity: str, labels: Mapping[str, str] | None = None
    ) -> None:
        self.name, self.observed = name, ObservedLease()
        self._leases, self._identity, self._labels = leases, identity, labels or {}
        self._stored: Object | None = None

    @property
    def is_ours(self) -> bool:
        return self.observed.holder == self._identity

    @property
    def is_claimable(self) -> bool:
        return self.is_ours or self.observed.is_vacant(now())

    def observe(self, stored: Object | None) -> None:
        # The holder of a deleted Lease does not know it yet, so what was last seen stands.
        self._stored = stored
        if stored:
            self.observed.observe(stored.get("spec") or {}, now())

    async def refresh(self) -> None:
        try:
            self.observe(await self._leases.request("GET", self.name))
        except ApiError as error:
            if error.status != 404:
                raise
            self.observe(None)

    async def claim(self) -> bool:
        """Take or renew the lease. False means that another holds it; doubt is an exception."""
        seconds = math.ceil(self._leases.timing.lease_duration)
        attempt = 0
        while self.is_claimable:
            spec = rules.claimed(self.observed.spec, self._identity, seconds, datetime.now(UTC))
            if await self._write(spec, attempt := attempt + 1):
                return True
        return False

    async def release(self) -> None:
        attempt = 0
        while self.is_ours and self._stored:
            await self._write(rules.released(self.observed.spec), attempt := attempt + 1)

    async def _write(self, spec: Object, attempt: int) -> bool:
        """Write unless someone else has since our last read. If so, read again."""
        stored = self._stored
        try:
            if stored:
                self.observe(await self._leases.request("PUT", self.name, {**stored, "spec": spec}))
            else:
                new = {"metadata": {"name": self.name, "labels": self._labels}, "spec": spec}
                self.observe(await self._leases.request("POST", body=new))
        except ApiError as error:
            overtaken = error.status == 409 or (stored and error.status == 404)
            if not overtaken or attempt == _ATTEMPTS:
                raise
            await self.refresh()
            return False
        return True
