"""The steps of a reconcile. It is given a key and reads the truth; events only say when to look."""

import asyncio
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from weakref import WeakValueDictionary

import structlog

from trimtab.config.watch import Watch
from trimtab.controller.queue.loops import Effect
from trimtab.controller.queue.outcome import Again, Done, Outcome, Retry
from trimtab.controller.queue.schedule import RETRY, Schedule, Ticket
from trimtab.controller.reconcile.artifacts import Artifacts
from trimtab.controller.reconcile.deletion import DeletedError, Deletions
from trimtab.controller.status import conditions, kinds
from trimtab.controller.status.writer import StatusRefusedError, Writer
from trimtab.controller.trigger import rules
from trimtab.controller.watch.dependents import Dependents
from trimtab.controller.watch.triggers import Triggers
from trimtab.kube.client import Client
from trimtab.kube.discovery import Discovery
from trimtab.kube.errors import ApiError, KubeError
from trimtab.kube.route import Fence
from trimtab.model import objects
from trimtab.model.cause import Reason
from trimtab.model.objects import Key, Object
from trimtab.model.ownership import Owner
from trimtab.run.observer import Observers, Report, Run
from trimtab.run.options import options_for
from trimtab.run.player import Player, refused
from trimtab.run.proxy.session import Session
from trimtab.system.warnings import StandingWarnings

log = structlog.get_logger(logger_name="reconciler")


@dataclass(frozen=True)
class _Conclusion:
    """What a finished run leaves to be written."""

    version: tuple[str, int, bool]
    conditions: Sequence[conditions.Condition]
    places: frozenset[kinds.Place]
    released_finalizer: str | None
    outcome: Outcome
    reached: float = field(default_factory=time.monotonic)

    @property
    def stands_for_long(self) -> bool:
        """Say whether no play is due before the latest that a retry could come."""
        if not isinstance(self.outcome, Done):
            return False
        left = self.reached + self.outcome.period - time.monotonic()
        return not self.outcome.period or left > RETRY.longest


class Reconciler:
    def __init__(
        self,
        watches: Sequence[Watch],
        client: Client,
        discovery: Discovery,
        dependents: Dependents,
        triggers: Triggers,
        deletions: Deletions,
        player: Player,
        artifacts: Artifacts,
        observers: Observers,
        warnings: StandingWarnings,
        schedule: Schedule,
    ) -> None:
        self._watches = {watch.gvk: watch for watch in watches}
        self._client, self._discovery, self._dependents = client, discovery, dependents
        self._owner_kinds = {watch.gvk.group_kind for watch in watches}
        self._triggers, self._deletions = triggers, deletions
        self._player, self._artifacts = player, artifacts
        self._observers, self._warnings, self._schedule = observers, warnings, schedule
        self._unwritten: dict[Key, _Conclusion] = {}
        self._turns: WeakValueDictionary[tuple[str, ...], asyncio.Lock] = WeakValueDictionary()

    async def reconcile(self, ticket: Ticket, fence: Fence) -> Outcome:
        key = ticket.key
        # Two watches may name two versions of one kind, and so the same objects.
        turn = self._turns.setdefault((key.gvk.group_kind, *key[1:]), asyncio.Lock())
        try:
            async with turn:
                with self._deletions.heeding(key), self._triggers.running(key):
                    return await self._reconcile(ticket, fence)
        except DeletedError:
            return Done()
        except KubeError as error:
            self._discovery.forget(key.gvk)  # the CRD may have changed
            place = {"kind": key.gvk.kind, "namespace": key.namespace, "name": key.name}
            log.error("Reconciler error; retrying", error=str(error), **place)
            return Retry()

    def forget(self, key: Key) -> None:
        self._unwritten.pop(key, None)
        self._dependents.inputs.keep_only(key)
        self._artifacts.remove(key)
        self._observers.tell(lambda observer: observer.forgotten(key))

    async def _reconcile(self, ticket: Ticket, fence: Fence) -> Outcome:
        key, watch = ticket.key, self._watches[ticket.key.gvk]
        reasons = {cause.reason for cause in ticket.causes}
        if reasons != {Reason.RETRY}:
            self._unwritten.pop(key, None)
        resource = await self._discovery.by_kind(key.gvk)
        if watch.manage_status and not resource.has_status:  # it may have been added since
            self._discovery.forget(key.gvk)
            resource = await self._discovery.by_kind(key.gvk)
        obj = await self._client.find(resource.path_of(key))
        if not obj or not watch.has_work_for(obj):
            return Done()
        self._schedule.has_read(ticket, objects.uid(obj), objects.generation(obj))
        writer = Writer(self._client, resource, watch, obj, fence, self._warnings)
        # A verdict that could not be written is written again. The play is not run again for it.
        if (unwritten := self._unwritten.get(key)) and unwritten.version == _version(obj):
            return await self._conclude(key, unwritten, writer)

        run = Run(
            ident=str(secrets.randbits(63)),
            ticket=ticket,
            watch=watch,
            resource=obj,
            options=options_for(watch, obj),
            directory=self._artifacts.directory(key),
            finalizing=objects.is_deleting(obj),
        )
        if not run.options.error:
            await self._prepare(
                run, writer, edited=bool(reasons & {Reason.EDITED, Reason.DELETING})
            )
        if not writer.latest or objects.is_deleting(writer.latest) != run.finalizing:
            return Done()  # deleted meanwhile, and that event brings the next run if one is due
        fence()
        session = Session(Owner(key, obj, self._owner_kinds), watch, fence, run.mask)
        report = await self._play(run, writer.latest, session, resource.path_of(key))
        recap = report.verdict.recap
        effect = Effect({write.key for write in report.writes}, bool(recap and recap.changed))
        self._schedule.has_changed(ticket, effect)
        try:
            return await self._conclude(key, _conclusion(run, report, session), writer)
        finally:
            self._observers.tell(lambda observer: observer.finished(run, report))
            self._artifacts.add(run.artifacts, keep=run.options.artifacts)

    async def _prepare(self, run: Run, writer: Writer, *, edited: bool) -> None:
        watch = run.watch
        if watch.finalizer:
            await writer.add_finalizer(watch.finalizer.name)
        if conditions.has_new_spec(run.resource, edited=edited):
            with suppress(StatusRefusedError):  # the role's work matters more than the news of it
                await writer.set_conditions(conditions.started(standard=watch.standard_conditions))
        for gvk, namespace in kinds.recorded(run.resource) if writer.writes_status else ():
            await self._follow_recorded(run, Key(gvk, namespace, ""))

    async def _follow_recorded(self, run: Run, place: Key) -> None:
        if self._dependents.knows(place.gvk, place.namespace):
            return
        try:
            resource = await self._discovery.by_kind(place.gvk)
        except ApiError:  # the kind is gone, or its server is, and the role may not need it
            return
        place = place if resource.namespaced else place._replace(namespace="")
        if resource.watchable and rules.follows(run.watch, run.key, place):
            await self._dependents.follow(place.gvk, place.namespace)

    async def _play(self, run: Run, obj: Object, session: Session, path: str) -> Report:
        self._observers.tell(lambda observer: observer.started(run))
        if run.options.error:
            return refused(run, run.options.error)
        try:
            async with self._deletions.stopping(session, path):
                report = await self._player.play(run, obj, session)
        except BaseException:
            self._observers.tell(lambda observer: observer.abandoned(run))
            self._artifacts.add(run.artifacts, keep=run.options.artifacts)
            raise
        self._artifacts.mark_latest(run.artifacts)
        if report.verdict.succeeded:  # a failed run may not have got to all of its reads
            self._dependents.inputs.keep_only(run.key, frozenset(session.reads))
        return report

    async def _conclude(self, key: Key, conclusion: _Conclusion, writer: Writer) -> Outcome:
        self._unwritten[key] = conclusion
        if conclusion.released_finalizer:
            await writer.remove_finalizer(conclusion.released_finalizer)
        try:
            await writer.set_conditions(conclusion.conditions, conclusion.places)
        except StatusRefusedError as error:
            uid, refusal = conclusion.version[0], str(error)
            self._observers.tell(lambda observer: observer.status_refused(key, uid, refusal))
            if conclusion.stands_for_long:  # otherwise the next play will try
                return Retry()
        self._unwritten.pop(key, None)
        return conclusion.outcome


def _version(obj: Object) -> tuple[str, int, bool]:
    return objects.uid(obj), objects.generation(obj), objects.is_deleting(obj)


def _conclusion(run: Run, report: Report, session: Session) -> _Conclusion:
    verdict, standard = report.verdict, run.watch.standard_conditions
    result = asdict(verdict.recap) if verdict.recap else None
    released = None
    outcome: Outcome
    if not verdict.succeeded:
        wanted, outcome = conditions.failed(verdict.message, result, standard=standard), Retry()
    elif report.requeue_after is not None:
        wanted = conditions.requeued(result, standard=standard)
        outcome = Again(report.requeue_after)
    else:
        wanted = conditions.succeeded(result, standard=standard)
        released = run.watch.finalizer.name if run.finalizing and run.watch.finalizer else None
        outcome = Done(0 if run.finalizing else run.options.period)
    places = frozenset(session.places)
    return _Conclusion(_version(run.resource), wanted, places, released, outcome)
