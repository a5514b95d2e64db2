"""Follows this replica's runs. Only those under way are in memory; the others are on disk."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from trimtab.model.objects import Key
from trimtab.observe.relay.outbox import Outbox
from trimtab.observe.relay.wire import Message, Question
from trimtab.run import records
from trimtab.run.observer import Observer, Output, Report, Run
from trimtab.run.records import Printed, Summary
from trimtab.run.transcript import Transcript
from trimtab.system.warnings import StandingWarnings


@dataclass
class _Current:
    run: Run
    summary: Summary
    transcript: Transcript
    task: str = ""

    def printed(self) -> Printed:
        return Printed(self.transcript.first, self.transcript.entries(self.run.mask))


class Journal(Observer):
    def __init__(
        self, replica: str, directory: Callable[[Key], Path], warnings: StandingWarnings
    ) -> None:
        self._replica, self._directory, self._warnings = replica, directory, warnings
        self._current: dict[Key, _Current] = {}
        self._followers: dict[Key, dict[Outbox, str]] = {}
        """Each with the UID that it may see."""

    def started(self, run: Run) -> None:
        summary = records.opening(run, self._replica)
        self._current[run.key] = _Current(run, summary, Transcript(verbose=run.options.raw_output))
        self._publish(run.key, {"type": "started", "run": summary})

    def output(self, run: Run, output: Output) -> None:
        current = self._current[run.key]
        if output.kind == "playbook_on_task_start":
            current.task = output.task
        if entry := current.transcript.add(output.kind, output.action, output.text):
            self._publish(run.key, _output(run.ident, Printed(entry[0], [entry[1]])))

    def finished(self, run: Run, report: Report) -> None:
        self._end(run, report)

    def abandoned(self, run: Run) -> None:
        self._end(run, None)

    def forgotten(self, key: Key) -> None:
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
        now, under_way = datetime.now(UTC), list(self._under_way(question))
        stored = await asyncio.to_thread(
            records.latest, self._directory(question.key), question.uid, question.runs
        )
        for path, summary in stored:
            ended_since = under_way and under_way[0]["run"]["id"] == summary["id"]
            if ended_since or datetime.fromisoformat(summary["started"]) > now:
                continue
            yield {"type": "started", "run": summary}
            if question.output and (printed := await asyncio.to_thread(records.printed_in, path)):
                yield _output(summary["id"], printed)
            yield {"type": "ended", "run": summary}
        for message in under_way:
            yield message

    def _under_way(self, question: Question) -> Iterator[Message]:
        current = self._current.get(question.key)
        if current and current.summary["uid"] == question.uid:
            run = current.run
            progress = {"seconds": round(run.elapsed, 3), "task": run.mask(current.task)}
            yield {"type": "started", "run": current.summary | progress}
            if question.output:
                yield _output(run.ident, current.printed())

    def _end(self, run: Run, report: Report | None) -> None:
        current = self._current[run.key]
        try:
            summary = current.summary | records.closing(run, report)
            self._publish(run.key, {"type": "ended", "run": summary})
            records.store(run, summary, current.printed())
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


def _output(ident: str, printed: Printed) -> Message:
    return {"type": "output", "id": ident, **printed._asdict()}
