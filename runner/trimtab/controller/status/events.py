"""Publishes Kubernetes Events in the background. No run waits for one, or fails by one."""

import asyncio
import time
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

import structlog

from ansible_collections.trimtab.k8s.plugins.module_utils._rules import events
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.objects import Ref
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.times import timestamp
from trimtab.controller.status.conditions import shorten
from trimtab.kube.client import Client
from trimtab.kube.errors import ApiError, KubeError
from trimtab.model.objects import Key
from trimtab.system.warnings import StandingWarnings

log = structlog.get_logger(logger_name="events")

_MAX_MESSAGE = 1024
_BACKLOG = 1000
_REFUSAL_MEMORY = 300


@dataclass(frozen=True)
class Event:
    key: Key
    uid: str
    type: Literal["Normal", "Warning"]
    reason: str
    message: str

    @property
    def namespace(self) -> str:
        return events.namespace_for(self.key.namespace)


class EventPublisher:
    def __init__(self, client: Client, identity: str, warnings: StandingWarnings) -> None:
        self._client, self._identity, self._warnings = client, identity, warnings
        self._backlog: asyncio.Queue[Event] = asyncio.Queue(_BACKLOG)
        self._published: OrderedDict[int, tuple[str, int]] = OrderedDict()
        self._refused_until: dict[str, float] = {}

    def publish(self, event: Event) -> None:
        try:
            self._backlog.put_nowait(event)
        except asyncio.QueueFull:
            _log(event)

    async def run(self) -> None:
        while True:
            event = await self._backlog.get()
            now = time.monotonic()
            self._refused_until = {k: v for k, v in self._refused_until.items() if v > now}
            if event.namespace in self._refused_until:
                _log(event)
                continue
            try:
                await self._send(event)
            except KubeError as error:
                if isinstance(error, ApiError) and error.status == 403:
                    self._step_aside(event.namespace, error)
                _log(event)

    def _step_aside(self, namespace: str, error: ApiError) -> None:
        self._refused_until[namespace] = time.monotonic() + _REFUSAL_MEMORY
        if "being terminated" not in str(error):
            self._warnings.warn_once(
                "Events go to the log where the runner may not create and patch `events`",
                error=str(error),
            )

    async def _send(self, event: Event) -> None:
        path = f"/api/v1/namespaces/{event.namespace}/events"
        now = timestamp(datetime.now(UTC))
        name, count = self._published.pop(hash(event), ("", 0))
        if name:
            with suppress(ApiError):  # it has expired, so start a new one
                await self._client.request("PATCH", f"{path}/{name}", events.repeat(count, now))
                self._remember(event, name, count + 1)
                return
        key = event.key
        first = events.new_event(
            Ref(key.gvk.api_version, key.gvk.kind, key.name, key.namespace),
            event.uid,
            type_=event.type,
            reason=event.reason,
            message=shorten(event.message, _MAX_MESSAGE),
            now=now,
        )
        body = events.unnamed(first) | {"reportingInstance": self._identity}
        created = await self._client.request("POST", path, body)
        self._remember(event, created["metadata"]["name"], 1)

    def _remember(self, event: Event, name: str, count: int) -> None:
        self._published[hash(event)] = (name, count)
        if len(self._published) > _BACKLOG:
            self._published.popitem(last=False)


def _log(event: Event) -> None:
    log.info(
        "Event",
        resource=str(event.key),
        type=event.type,
        reason=event.reason,
        message=shorten(event.message, _MAX_MESSAGE),
    )
