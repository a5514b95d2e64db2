"""Hands each of a play's events to all who need it, and notices when none come."""

import asyncio
import time
from collections.abc import Iterable

import structlog

from trimtab.engine import Event
from trimtab.model.footprint import MOST_ENTRIES, Footprint
from trimtab.model.rights import Lack
from trimtab.run.masking import Findings, Masker
from trimtab.run.messages import AtTask, Order, Printed, Replayed, Silent
from trimtab.run.narrator import Narrator
from trimtab.run.output import MaskedEvent
from trimtab.run.profile import Profile
from trimtab.run.progress import Progress
from trimtab.run.tasks import Tasks
from trimtab.run.transcript import Transcript
from trimtab.run.uplink import Uplink
from trimtab.run.verdict import Judge, Verdict

log = structlog.get_logger(logger_name="engine")

_MOST_RULES = 8
_TELLING = 150
"""So much of a task's name is whole, wherever it was cut."""
_QUOTED_IN_VERDICTS = (
    "runner_on_failed",
    "runner_item_on_failed",
    "runner_on_unreachable",
    "error",
    "verbose",
)


class Follower:
    def __init__(self, order: Order, mask: Masker, uplink: Uplink, footprint: Footprint) -> None:
        self.judge, self.progress, self.tasks = Judge(), Progress(), Tasks(footprint, mask)
        self._order, self._mask, self._uplink = order, mask, uplink
        self._narrator = Narrator(order, uplink)
        self._transcript = Transcript(verbose=order.options.raw_output)
        self._heard = self._elapsed
        self.profile = Profile(time.time() - self._elapsed)
        self._lacks: dict[tuple[Lack, str], None] = {}
        self._alarm: asyncio.TimerHandle | None = None
        if order.settings.silent_run_warning:
            self._check_silence()

    def observe(self, event: Event) -> None:
        self._heard = self._elapsed
        self._mask.learn(event)
        # Masked before the judge shortens it, since half a secret would no longer be recognised.
        quoted = event.get("event") in _QUOTED_IN_VERDICTS
        self.judge.observe(_masked(event, self._mask) if quoted else event)
        self.progress.observe(event, self._heard)
        self.tasks.observe(event)
        self.profile.observe(event, time.time())
        _warn_of_shadow(event)
        try:
            self._show(MaskedEvent(event, self._mask))
        except Exception:
            log.exception("An event could not be shown")

    def lacked(self, lack: Lack) -> None:
        def note(task: str) -> None:
            if len(self._lacks) < MOST_ENTRIES:
                self._lacks[lack, task] = None

        self.tasks.attribute(time.time(), note)

    def missing_rules(self, verdict: Verdict) -> list[str]:
        """Call it after `stop`. A refusal that a task has put up with is not why the run failed."""
        failed = {
            self._mask(f.task)[:_TELLING] for f in verdict.failures if f.handling != "ignored"
        }
        lacks = [
            lack
            for lack, task in self._lacks
            if not failed or self._mask(task)[:_TELLING] in failed
        ]
        lines = list(dict.fromkeys(map(str, lacks)))
        more = len(lines) - _MOST_RULES
        return lines[:_MOST_RULES] + [f"and {more} more rules"] * (more > 0)

    def printed(self) -> Printed:
        return Printed(self._transcript.first, self._transcript.entries(self._mask))

    def replay(self) -> None:
        self._uplink.tell(Replayed(self.printed()))

    def stop(self, witnessed: Iterable[Findings]) -> None:
        if self._alarm:
            self._alarm.cancel()
        self.tasks.close(witnessed)
        self._narrator.close()

    @property
    def _elapsed(self) -> float:
        return time.monotonic() - self._order.began

    def _show(self, event: MaskedEvent) -> None:
        self._narrator.tell(event)
        if not self._order.record:
            return
        if event.kind == "playbook_on_task_start":
            self._uplink.offer(AtTask(event.task), len(event.task))
        if entry := self._transcript.add(event.kind, event.action, event.text):
            self._uplink.offer(Printed(entry[0], [entry[1]]), len(entry[1]))

    def _check_silence(self) -> None:
        silence, patience = self._elapsed - self._heard, self._order.settings.silent_run_warning
        if silence >= patience:
            task = self._mask(self.judge.current_task or "the start of the play")
            self._uplink.tell(Silent(task, silence))
        wait = patience - silence % patience
        self._alarm = asyncio.get_running_loop().call_later(wait, self._check_silence)


def _masked(event: Event, mask: Masker) -> Event:
    data = event.get("event_data") or {}
    texts = {key: mask.within(data[key]) for key in ("res", "task") if key in data}
    return {
        **event,
        "stdout": mask(event.get("stdout") or ""),
        "event_data": {**data, **texts},
    }


def _warn_of_shadow(event: Event) -> None:
    if event.get("event") == "trimtab_on_start" and (shadow := event["event_data"].get("shadow")):
        log.warning(
            "Another version of the collection trimtab.k8s hides the runner's own copy; "
            "remove it, or install the same version",
            once=True,
            **shadow,
        )
