"""The operator's other replicas. One is dialled only for a client, and only within the group."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import NamedTuple

import structlog
from cryptography.hazmat.primitives.asymmetric import ec

from trimtab.kube.client import Client
from trimtab.model.backoff import Backoff
from trimtab.model.durations import format_duration
from trimtab.observe.relay import proofs, roster
from trimtab.observe.relay.meters import Meters
from trimtab.observe.relay.roster import Replica
from trimtab.observe.relay.wire import Line, Question, RefusalError, RelayError, dial

log = structlog.get_logger(logger_name="relay")

_REDIAL = Backoff(first=5, longest=120)
_LEAST_SURVEY_PERIOD = 1.0


class _Trouble(NamedTuple):
    cause: str
    failures: int
    until: float


class Peers:
    def __init__(
        self,
        client: Client,
        namespace: str,
        me: Replica,
        key: ec.EllipticCurvePrivateKey,
        meters: Meters,
    ) -> None:
        self._client, self._namespace = client, namespace
        self._me, self._key, self._meters = me, key, meters
        self._live: dict[str, Replica] = {}
        self._troubles: dict[str, _Trouble] = {}
        self._surveyed = -math.inf
        self._surveying = asyncio.Lock()

    async def survey(self) -> roster.Roster:
        self._surveyed = time.monotonic()
        found, me = await roster.read(self._client, self._namespace), self._me
        self._live = {
            each.name: each
            for each, _ in found.live
            if each.operator == me.operator and each.name != me.name
        }
        self._troubles = {name: each for name, each in self._troubles.items() if name in self._live}
        self._count()
        return found

    async def has_signed(self, question: Question) -> bool:
        peer = await self._find(question.peer)
        if not peer or peer.group != self._me.group:
            return False
        return proofs.is_signed(peer.certificate, question, self._me.fingerprint)

    @asynccontextmanager
    async def ask(self, question: Question) -> AsyncIterator[Line]:
        """Put a client's question to the peer that it names."""
        peer = await self._dialable(question.replica)
        ours = question.model_copy(update={"peer": self._me.name, "passcode": peer.passcode})
        ours = ours.model_copy(update={"proof": proofs.sign(self._key, ours, peer.fingerprint)})
        async with AsyncExitStack() as stack:
            earlier = self._troubles.get(peer.name)
            try:
                line = await stack.enter_async_context(dial(peer.address, peer.fingerprint))
                await line.ask(ours)
            except RefusalError as error:  # it is within reach, and may admit the next client
                self._reached(peer)
                raise RelayError(f"it refused {self._me.name}: {error}") from None
            except RelayError as error:
                self._meters.dials.labels("failed").inc()
                trouble = self._back_off(peer, str(error), earlier)
                raise self._unreachable(trouble) from None
            self._reached(peer)
            yield line

    async def _find(self, name: str) -> Replica | None:
        async with self._surveying:
            if name not in self._live:  # it may have started since the last heartbeat
                await asyncio.sleep(self._surveyed + _LEAST_SURVEY_PERIOD - time.monotonic())
                await self.survey()
        return self._live.get(name)

    async def _dialable(self, name: str) -> Replica:
        me = self._me
        if not (peer := await self._find(name)):
            raise RelayError(f"{me.name} has no such peer")
        if peer.group != me.group:
            raise RelayError(
                f'{me.name} is in peer group "{me.group}", and does not dial "{peer.group}"'
            )
        if peer.is_enclosed:
            raise RelayError("it listens for no peers. Set --relay-bind-address")
        if (trouble := self._troubles.get(name)) and trouble.until > time.monotonic():
            raise self._unreachable(trouble)
        return peer

    def _reached(self, peer: Replica) -> None:
        self._meters.dials.labels("connected").inc()
        self._troubles.pop(peer.name, None)
        self._count()

    def _back_off(self, peer: Replica, cause: str, earlier: _Trouble | None) -> _Trouble:
        # Counted from `earlier`, so that dials that fail side by side count once.
        failures = earlier.failures + 1 if earlier else 1
        if peer.name not in self._troubles:
            log.warning("Cannot reach a peer", peer=peer.name, group=peer.group, error=cause)
        trouble = _Trouble(cause, failures, time.monotonic() + _REDIAL.delay(failures))
        self._troubles[peer.name] = trouble
        self._count()
        return trouble

    def _unreachable(self, trouble: _Trouble) -> RelayError:
        wait = format_duration(math.ceil(trouble.until - time.monotonic()))
        return RelayError(
            f"{self._me.name} cannot reach it ({trouble.cause}) and will not dial it for {wait}. "
            "Replicas that cannot reach each other need different values of --peer-group"
        )

    def _count(self) -> None:
        counts = {"available": 0, "unreachable": 0, "other_group": 0}
        for name, peer in self._live.items():
            ours = "unreachable" if name in self._troubles else "available"
            counts[ours if peer.group == self._me.group else "other_group"] += 1
        for state, count in counts.items():
            self._meters.peers.labels(state).set(count)
