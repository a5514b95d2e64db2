"""Follows this replica's runs. Their output is with their own processes, and then on disk."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from trimtab.controller.queue.schedule import Ticket
from trimtab.controller.reconcile.observer import Observer, Run
from trimtab.controller.skipping.receipt import LastRun
from trimtab.model import objects
from trimtab.model.cause import Cause
from trimtab.model.objects import Key, Object
from trimtab.observe.relay.outbox import Outbox
from trimtab.observe.relay.wire import Message, Question
from trimtab.run import records
from trimtab.run.messages import AtTask, Line, Printed, Report
from trimtab.run.records import Summary
from trimtab.system.warnings import StandingWarnings

_LONGEST_TASK = 200


@dataclass
class _Current:
    run: Run
    summary: Summary
    task: str = ""


class _Last(NamedTuple):
    """What `trimtab get` shows of the last verdict. It is kept in memory for every resource."""

    id: str
    state: str
    generation: int
    version: str
    ended: str
    seconds: float
    task: str


class _Skips(NamedTuple):
    """The passes since the last run. They leave no artifacts, and so push no run out."""

    passes: int
    at: datetime
    cause: Cause


class Journal(Observer):
    def __init__(
        self, replica: str, directory: Callable[[Key], Path], warnings: StandingWarnings
    ) -> None:
        self._replica, self._directory, self._warnings = replica, directory, warnings
        self._current: dict[Key, _Current] = {}
        self._followers: dict[Key, dict[Outbox, str]] = {}
        """Each with the UID that it may see."""
        self._last: dict[Key, tuple[str, _Last]] = {}
        """Each with its UID."""
        self._skips: dict[Key, _Skips] = {}
        self._hindrances: dict[Key, str] = {}

    def started(self, run: Run) -> None:
        self._skips.pop(run.key, None)
        self._hindrances.pop(run.key, None)
        run.record = summary = _opening(run, self._replica)
        self._current[run.key] = _Current(run, summary)
        self._publish(run.key, {"type": "started", "run": summary})

    def output(self, run: Run, line: Line) -> None:
        if isinstance(line, AtTask):
            self._current[run.key].task = line.task
        elif isinstance(line, Printed):
            self._publish(run.key, _output(run.ident, line))

    def finished(self, run: Run, report: Report) -> None:
        last = _Last(
            run.ident,
            report.outcome,
            objects.generation(run.resource),
            objects.resource_version(run.resource),
            (run.started + timedelta(seconds=report.seconds)).isoformat("T", "milliseconds"),
            round(report.seconds, 3),
            _failing_task(report),
        )
        self._last[run.key] = objects.uid(run.resource), last
        if run.hindrance:
            self._hindrances[run.key] = run.hindrance
        self._end(run, records.closing(report))

    def skipped(self, ticket: Ticket, obj: Object, last: LastRun) -> None:
        key, generation, (ident, ended, seconds) = ticket.key, objects.generation(obj), last
        # With no version, since an older run must not pass for the answer to a request.
        known = _Last(ident, "succeeded", generation, "", ended, seconds, "")
        self._last[key] = objects.uid(obj), known
        earlier = self._skips[key].passes if key in self._skips else 0
        self._skips[key] = _Skips(earlier + 1, datetime.now(UTC), ticket.causes[0])
        self._hindrances.pop(key, None)

    def skipping(self, question: Question) -> Message:
        """Tell of the passes that were skipped, or say why the next will not be."""
        uid, last = self._last.get(question.key, ("", None))
        if not last or uid != question.uid:
            return {}
        if skips := self._skips.get(question.key):
            skipped = {
                "count": skips.passes,
                "at": skips.at.isoformat("T", "milliseconds"),
                "cause": records.describe_cause(skips.cause),
                "since": {"id": last.id, "ended": last.ended, "seconds": last.seconds},
            }
            return {"skipped": skipped}
        hindrance = self._hindrances.get(question.key)
        return {"mustPlay": hindrance} if hindrance else {}

    def abandoned(self, run: Run) -> None:
        self._end(run, records.stopped(run.elapsed))

    def glance(self, key: Key, uid: str) -> Message:
        known, last = self._last.get(key, ("", None))
        return {
            "running": key in self._current,
            "last": last._asdict() if last and known == uid else None,
        }

    def forgotten(self, key: Key) -> None:
        for memory in (self._last, self._skips, self._hindrances):
            memory.pop(key, None)
        for outbox in self._followers.pop(key, ()):
            outbox.put(json.dumps({"type": "gone"}))

    @contextmanager
    def following(self, question: Question, outbox: Outbox) -> Iterator[None]:
        followers = self._followers.setdefault(question.key, {})
        followers[outbox] = question.uid
        try:
            yield
        finally:
            del followers[outbox]
            if not followers and self._followers.get(question.key) is followers:
                del self._followers[question.key]

    async def history(self, question: Question) -> AsyncIterator[Message]:
        """Tell of the runs up to this moment, in the words in which followers hear of new ones."""
        asked, current = datetime.now(UTC), self._current.get(question.key)
        if current and current.summary["uid"] != question.uid:
            current = None
        stored = await asyncio.to_thread(
            records.latest, self._directory(question.key), question.uid, question.runs
        )
        for path, summary in stored:
            ended_since = current and current.run.ident == summary["id"]
            # One that seems to lie in the future is from before the clock was set back.
            began_since = asked < datetime.fromisoformat(summary["started"]) <= datetime.now(UTC)
            if ended_since or began_since:
                continue
            yield {"type": "started", "run": summary}
            if question.output and (printed := await asyncio.to_thread(records.printed_in, path)):
                yield _output(summary["id"], printed)
            yield {"type": "ended", "run": summary}
        if current:
            run = current.run
            progress = {"seconds": round(run.elapsed, 3), "task": current.task}
            yield {"type": "started", "run": current.summary | progress}
            if question.output and (printed := await _printed_so_far(run)):
                yield _output(run.ident, printed)

    def _end(self, run: Run, closing: Summary) -> None:
        try:
            summary = self._current[run.key].summary | closing
            self._publish(run.key, {"type": "ended", "run": summary})
            if not records.path_of(run.directory, run.ident).is_file():  # its process wrote none
                records.store(run.directory, summary, Printed(0, []))
        except OSError as error:
            self._warnings.warn_once("Cannot keep the history of runs", error=str(error))
        finally:
            del self._current[run.key]

    def _publish(self, key: Key, message: Message) -> None:
        if followers := self._followers.get(key):
            text, uid = json.dumps(message), self._current[key].summary["uid"]
            for outbox, allowed in followers.items():
                if allowed == uid:
                    outbox.put(text)


def _opening(run: Run, replica: str) -> Summary:
    return {
        "id": run.ident,
        "replica": replica,
        "uid": objects.uid(run.resource),
        "generation": objects.generation(run.resource),
        "finalizing": run.finalizing,
        "started": run.started.isoformat(timespec="microseconds"),
        "waitedSeconds": round(run.ticket.waited, 3),
        "causes": [records.describe_cause(cause) for cause in run.ticket.causes],
        "state": "running",
        **({"difference": run.difference} if run.difference else {}),
    }


def _failing_task(report: Report) -> str:
    """A run may also fail outside any task, as by a syntax error."""
    verdict = report.verdict
    fatal = (each.task for each in verdict.failures if each.handling == "fatal")
    return next(fatal, verdict.message.partition("\n")[0])[:_LONGEST_TASK]


async def _printed_so_far(run: Run) -> Printed | None:
    if run.replay and (printed := await run.replay()):
        return printed
    return await asyncio.to_thread(records.printed_in, records.path_of(run.directory, run.ident))


def _output(ident: str, printed: Printed) -> Message:
    return {"type": "output", "id": ident, **printed._asdict()}
