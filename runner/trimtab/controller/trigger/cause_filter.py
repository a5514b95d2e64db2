"""Drops the causes that a run has dealt with: progress that it saw, and objects that it deleted.

Until a run ends, nobody knows what it will still see or delete. So the news of its dependents
waits here. No run is late for that, since a resource never has two at once.
"""

from collections import Counter
from dataclasses import dataclass, field

from trimtab.controller.trigger.recent import Recent
from trimtab.model.cause import Cause, Reason
from trimtab.model.footprint import Footprint
from trimtab.model.objects import Key, reaches

_LONGEST_LAG = 60  # seconds; a watch that is further behind costs one needless run
_LONGEST_TERMINATION = 3600


@dataclass
class _Run:
    seen: dict[str, Counter[str]] = field(default_factory=dict)
    """By UID, how often the run was shown each resourceVersion."""
    held: dict[tuple[str, Reason], Cause] = field(default_factory=dict)
    """The latest cause of each sort from each object."""


class CauseFilter:
    def __init__(self) -> None:
        self._running: dict[Key, _Run] = {}
        self._ended: Recent[_Run] = Recent(_LONGEST_LAG)
        self._deleted: Recent[bool] = Recent(_LONGEST_TERMINATION)

    def run_started(self, key: Key) -> None:
        self._running[key] = _Run()

    def take_in(self, key: Key, footprint: Footprint, now: float) -> None:
        self._running[key].seen = footprint.seen
        for uid, wanted in footprint.wanted.items():
            if wanted:
                self._deleted.drop((key, uid))
            else:
                self._deleted.put((key, uid), True, now)

    def run_ended(self, key: Key, now: float) -> list[Cause]:
        run = self._running.pop(key)
        held, run.held = run.held, {}
        self._ended.put(key, run, now)
        return [cause for cause in held.values() if self.passes(key, cause, now)]

    def forget(self, key: Key) -> None:
        if run := self._running.get(key):
            run.held.clear()

    def passes(self, key: Key, cause: Cause, now: float) -> bool:
        """Say whether the cause is due now. If it is held, `run_ended` has the last word."""
        if not (version := cause.version):
            return True
        if run := self._running.get(key):
            run.held[version.uid, cause.reason] = cause
            return False
        if self._deleted.get((key, version.uid), now):
            return False
        last = self._ended.get(key, now) if cause.reason == Reason.DEPENDENT_PROGRESSED else None
        seen = last.seen.get(version.uid, ()) if last else ()
        return not any(reaches(each, version.resource_version) for each in seen)
