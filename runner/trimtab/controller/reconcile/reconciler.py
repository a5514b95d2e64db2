"""The steps of a reconcile. It is given a key and reads the truth; events only say when to look."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from weakref import WeakValueDictionary

import structlog

from trimtab.config.watch import Watch
from trimtab.controller.queue.loops import Effect
from trimtab.controller.queue.outcome import Again, Done, Outcome, Result, Retry, Unplayed
from trimtab.controller.queue.schedule import RETRY, Ticket
from trimtab.controller.reconcile import pausing
from trimtab.controller.reconcile.deletion import DeletedError
from trimtab.controller.reconcile.observer import Run
from trimtab.controller.reconcile.owner_versions import OwnerVersions
from trimtab.controller.reconcile.runs import Runs
from trimtab.controller.skipping.inputs import Subject
from trimtab.controller.skipping.skipper import Skipper
from trimtab.controller.status import conditions, kinds
from trimtab.controller.status.writer import StatusRefusedError, Writer, Writers
from trimtab.controller.watch.dependents import Dependents
from trimtab.kube.errors import ApiError, KubeError
from trimtab.kube.fence import LeaseFence
from trimtab.model import objects, steering
from trimtab.model.cause import LOOKS, SWITCHES, Reason
from trimtab.model.durations import format_duration
from trimtab.model.footprint import Place
from trimtab.model.objects import Key, Object
from trimtab.model.ownership import Owner
from trimtab.model.rights import lacks_in
from trimtab.run.messages import Report
from trimtab.run.options import options_for

log = structlog.get_logger(logger_name="reconciler")

_LONGEST_ANSWER = 1024


@dataclass(frozen=True)
class _Conclusion:
    """What a finished run leaves to be written."""

    version: tuple[str, int, bool, str]
    conditions: Sequence[conditions.Condition]
    places: frozenset[Place]
    released_finalizer: str | None
    outcome: Outcome
    answer: steering.Answer | None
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
        writers: Writers,
        dependents: Dependents,
        runs: Runs,
        skipper: Skipper,
    ) -> None:
        self._watches = {watch.gvk: watch for watch in watches}
        self._owner_kinds = {watch.gvk.group_kind for watch in watches}
        self._writers, self._dependents, self._runs = writers, dependents, runs
        self._owner_versions = OwnerVersions(writers, dependents, runs.observers)
        self._skipper = skipper
        self._unwritten: dict[Key, _Conclusion] = {}
        self._turns: WeakValueDictionary[tuple[str, ...], asyncio.Lock] = WeakValueDictionary()

    async def reconcile(self, ticket: Ticket, fence: LeaseFence) -> Result:
        key, result = ticket.key, Result(Done())
        # Two watches may name two versions of one kind, and so the same objects.
        turn = self._turns.setdefault((key.gvk.group_kind, *key[1:]), asyncio.Lock())
        try:
            async with turn:
                with self._runs.attending(key), suppress(DeletedError):
                    result.outcome = await self._reconcile(ticket, fence, result)
        except KubeError as error:
            self._writers.discovery.forget(key.gvk)  # the CRD may have changed
            place = {"kind": key.gvk.kind, "namespace": key.namespace, "name": key.name}
            log.error("Reconciler error; retrying", error=str(error), **place)
            result.outcome = Retry()
        return result

    def forget(self, key: Key) -> None:
        self._unwritten.pop(key, None)
        self._dependents.inputs.keep_only(key)
        self._owner_versions.forget(key)
        self._skipper.forget(key)
        self._runs.forget(key)

    async def _reconcile(self, ticket: Ticket, fence: LeaseFence, result: Result) -> Outcome:
        """What is read and changed goes into `result` at once: it counts if a later step fails."""
        key, watch = ticket.key, self._watches[ticket.key.gvk]
        reasons = {cause.reason for cause in ticket.causes}
        if reasons - {Reason.RETRY, *LOOKS}:
            self._unwritten.pop(key, None)
        writer = await self._writers.open(watch, key, fence)
        if not (writer and (obj := writer.latest) and watch.has_work_for(obj)):
            return Done()
        if not reasons.isdisjoint(SWITCHES):
            self._runs.switched(key, objects.uid(obj), paused=steering.is_paused(obj))
        if not (admitted := await pausing.admit(ticket, obj, writer)):
            if not steering.is_paused(obj):
                await self._owner_versions.update(key, objects.uid(obj), fence)
            return Unplayed()
        ticket = admitted
        result.read = objects.uid(obj), objects.generation(obj)
        result.version = objects.resource_version(obj)
        # A verdict that could not be written is written again. The play is not run again for it.
        if (unwritten := self._unwritten.get(key)) and unwritten.version == _version(obj):
            return await self._conclude(key, unwritten, writer)

        subject = Subject(watch, key, obj, writer.writes_status)
        decision = await self._skipper.decide(ticket, subject)
        if decision.stands_for_it:
            await self._follow_recorded(watch, key, writer)
            await self._owner_versions.update(key, objects.uid(obj), fence)
            self._runs.skipped(ticket, obj, decision.stands_for_it)
            return Done(options_for(watch, obj).period)

        run = self._runs.new(ticket, watch, obj)
        run.difference = decision.difference
        if not run.options.error:
            await self._prepare(
                run, writer, edited=bool(reasons & {Reason.EDITED, Reason.DELETING})
            )
        if not writer.latest or objects.is_deleting(writer.latest) != run.finalizing:
            return Done()  # deleted meanwhile, and that event brings the next run if one is due
        fence()
        owner = Owner(key, obj, self._owner_kinds)
        subject = replace(subject, resource=writer.latest)
        async with self._runs.playing(run, owner, subject.resource, fence, writer.path) as report:
            recap = report.verdict.recap
            changed = bool(recap and recap.changed)
            result.effect = Effect({write.key for write in report.footprint.writes}, changed)
            await self._owner_versions.update(
                key, owner.uid, fence, report.footprint.other_versions
            )
            outcome = await self._conclude(key, _conclusion(run, report), writer)
            left = None if writer.was_refused else writer.latest
            run.hindrance = await self._skipper.note(subject, left, report, run.ident, run.started)
            return outcome

    async def _prepare(self, run: Run, writer: Writer, *, edited: bool) -> None:
        watch = run.watch
        if watch.finalizer:
            await self._add_finalizer(watch, watch.finalizer.name, writer)
        if conditions.has_new_spec(run.resource, edited=edited):
            with suppress(StatusRefusedError):  # the role's work matters more than the news of it
                await writer.set_conditions(conditions.started(standard=watch.standard_conditions))
        await self._follow_recorded(watch, run.key, writer)

    async def _follow_recorded(self, watch: Watch, key: Key, writer: Writer) -> None:
        if writer.latest and writer.writes_status:
            for gvk, namespace in kinds.recorded(writer.latest):
                await self._dependents.follow_recorded(watch, key, Key(gvk, namespace, ""))

    async def _add_finalizer(self, watch: Watch, name: str, writer: Writer) -> None:
        try:
            await writer.add_finalizer(name)
        except ApiError as error:
            if lacks := lacks_in(str(error)):  # no run will start, and the resource should say why
                message = "\n".join([f"Cannot add the finalizer {name}", *map(str, lacks)])
                wanted = conditions.failed(message, None, standard=watch.standard_conditions)
                with suppress(StatusRefusedError, ApiError):
                    await writer.set_conditions(wanted)
            raise

    async def _conclude(self, key: Key, conclusion: _Conclusion, writer: Writer) -> Outcome:
        self._unwritten[key] = conclusion
        if conclusion.released_finalizer:
            await writer.remove_finalizer(conclusion.released_finalizer)
        is_refused = False
        try:
            await writer.set_conditions(conclusion.conditions, conclusion.places)
        except StatusRefusedError as error:
            self._runs.status_refused(key, conclusion.version[0], str(error))
            is_refused = True
        if conclusion.answer:  # last, so that whoever waits for it finds the status up to date
            await writer.answer(conclusion.answer)
        if is_refused and conclusion.stands_for_long:  # otherwise the next play will try
            return Retry()
        self._unwritten.pop(key, None)
        return conclusion.outcome


def _version(obj: Object) -> tuple[str, int, bool, str]:
    request = steering.request_of(obj)
    return objects.uid(obj), objects.generation(obj), objects.is_deleting(obj), request


def _conclusion(run: Run, report: Report) -> _Conclusion:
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
    places = frozenset(report.footprint.places)
    answer = _answer(run, report) if steering.is_requested(run.resource) else None
    return _Conclusion(_version(run.resource), wanted, places, released, outcome, answer)


def _answer(run: Run, report: Report) -> steering.Answer:
    return steering.Answer(
        request=steering.request_of(run.resource),
        uid=objects.uid(run.resource),
        version=objects.resource_version(run.resource),
        run=run.ident,
        verdict=report.outcome,
        took=format_duration(report.seconds),
        message=conditions.shorten(report.verdict.message, _LONGEST_ANSWER),
    )
