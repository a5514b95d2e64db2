"""The order of runs. Pure: the caller brings the time.

A resource is waiting, running or neither. Causes that arrive while it waits or runs collapse into
its next run. Beside that it has at most one timer, and of two the earlier wins. The causes
of a paused resource are parked, and join its next ticket.
"""

import heapq
import itertools
import random
from collections import Counter, OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum

from trimtab.controller.queue.loops import Loops
from trimtab.controller.queue.outcome import Again, Done, Result, Retry, Unplayed
from trimtab.model.backoff import Backoff
from trimtab.model.cause import EDITS, LOOKS, Cause, Reason
from trimtab.model.objects import GVK, Key, reaches

RETRY = Backoff(first=1, longest=300)

_PATIENCE = 8  # a priority that is passed over this often in a row gets the next turn
_MOST_CAUSES = 10


class Priority(IntEnum):
    EDIT = 0
    DRIFT = 1
    ROUTINE = 2

    @classmethod
    def of(cls, cause: Cause) -> "Priority":
        if cause.reason in (*EDITS, Reason.PAUSED):
            return cls.EDIT
        return cls.ROUTINE if cause.reason in (Reason.START_UP, Reason.PERIOD) else cls.DRIFT


@dataclass(frozen=True)
class Ticket:
    """The right to run one resource, until it is handed back."""

    key: Key
    causes: tuple[Cause, ...]
    waited: float
    started: float
    loop: Cause | None
    """The cause that was held back, if the resource's runs keep causing one another."""


@dataclass(slots=True)
class _Entry:
    causes: list[Cause] = field(default_factory=list)
    since: float = 0
    line: Priority | None = None
    timer: tuple[float, Cause] | None = None
    failures: int = 0
    loops: Loops = field(default_factory=Loops)
    held: Cause | None = None
    read: tuple[str, int] = ("", 0)
    version: str = ""
    parked: tuple[Cause, ...] = ()
    overtaken: tuple[float, Cause] | None = None
    """The timer that the ticket in hand has made needless, provided that it is played."""


class Schedule:
    def __init__(
        self,
        limits: Mapping[GVK, int | None],
        shared_limit: int,
        chance: Callable[[], float] = random.random,
    ) -> None:
        """A kind whose limit is None shares `shared_limit`, but can always run one resource."""
        self.running: dict[Key, Ticket] = {}
        self.adds: Counter[GVK] = Counter()
        self.retries: Counter[GVK] = Counter()
        self._limits, self._shared_limit, self._chance = limits, shared_limit, chance
        self._entries: dict[Key, _Entry] = {}
        self._lines: dict[Priority, dict[GVK, OrderedDict[Key, None]]] = {
            priority: {gvk: OrderedDict() for gvk in limits} for priority in Priority
        }
        self._passed_over: Counter[Priority] = Counter()
        self._timers: list[tuple[float, int, Key]] = []
        self._sequence = itertools.count()

    def add(self, key: Key, cause: Cause, now: float) -> None:
        entry = self._entries.setdefault(key, _Entry())
        if cause.is_covered_by(entry.read):
            return
        if cause.requested_at and reaches(entry.version, cause.requested_at):
            return
        if key in self.running:
            self._enqueue(key, entry, cause, now)
        elif excess := entry.loops.admit(cause, now, failing=bool(entry.failures)):
            entry.held = entry.held or cause
            self._set_timer(key, entry, now + RETRY.delay(excess, self._chance), cause)
        else:
            self._enqueue(key, entry, cause, now)

    def forget(self, key: Key) -> None:
        """Drop all plans for a resource. A run in flight keeps its ticket."""
        if (entry := self._entries.pop(key, None)) and entry.line is not None:
            del self._lines[entry.line][key.gvk][key]

    def keys(self) -> list[Key]:
        return list(self._entries)

    def next(self, now: float) -> Ticket | None:
        """Hand out the next resource that may start now."""
        self._fire_timers(now)
        busy = Counter(key.gvk for key in self.running)
        free = [gvk for gvk in self._limits if self._has_room(gvk, busy)]
        heads = {
            priority: min(keys, key=lambda key: self._entries[key].since)
            for priority, lines in self._lines.items()
            if (keys := [next(iter(lines[gvk])) for gvk in free if lines[gvk]])
        }
        if not heads:
            return None
        chosen = min(heads, key=lambda each: (self._passed_over[each] < _PATIENCE, each))
        self._passed_over[chosen] = 0
        self._passed_over.update(each for each in heads if each > chosen)
        return self._start(heads[chosen], chosen, now)

    def finish(self, ticket: Ticket, result: Result, now: float) -> None:
        key = ticket.key
        del self.running[key]
        if not (entry := self._entries.get(key)):
            return
        if isinstance(result.outcome, Unplayed):
            self._park(ticket, entry)
        else:
            self._plan_next(ticket, entry, result, now)
        arrived, entry.causes = entry.causes, []
        for cause in arrived:
            self.add(key, cause, now)

    def _park(self, ticket: Ticket, entry: _Entry) -> None:
        entry.parked = tuple(each for each in ticket.causes if each.reason not in LOOKS)
        if entry.overtaken:
            self._set_timer(ticket.key, entry, *entry.overtaken)

    def _plan_next(self, ticket: Ticket, entry: _Entry, result: Result, now: float) -> None:
        key, outcome = ticket.key, result.outcome
        entry.failures = entry.failures + 1 if isinstance(outcome, Retry) else 0
        entry.loops.record(ticket.causes, result.effect, now)
        entry.read, entry.version = result.read or entry.read, result.version or entry.version
        match outcome:
            case Retry():
                self.retries[key.gvk] += 1
                entry.timer = None  # the period is ignored while failing
                delay = RETRY.delay(entry.failures, self._chance)
                self._set_timer(key, entry, now + delay, Cause(Reason.RETRY))
            case Again(delay):
                self._set_timer(key, entry, now + delay, Cause(Reason.REQUEUE))
            case Done(period) if period:
                self._set_timer(key, entry, now + period, Cause(Reason.PERIOD))

    def wakes_at(self) -> float | None:
        """Return when a timer may be due."""
        return self._timers[0][0] if self._timers else None

    def plan(self, key: Key, now: float) -> tuple[float, Cause] | None:
        """Return in how many seconds a resource is next due, and why. 0 means it is in line."""
        if not (entry := self._entries.get(key)):
            return None
        for cause in (*entry.causes, *entry.parked):
            if cause.reason not in LOOKS:
                return 0, cause
        return (max(entry.timer[0] - now, 0), entry.timer[1]) if entry.timer else None

    def depth(self, gvk: GVK, priority: Priority) -> int:
        return len(self._lines[priority][gvk])

    def limit(self, gvk: GVK) -> int:
        return self._limits[gvk] or self._shared_limit

    def _has_room(self, gvk: GVK, busy: Counter[GVK]) -> bool:
        if own_limit := self._limits[gvk]:
            return busy[gvk] < own_limit
        sharing = sum(count for each, count in busy.items() if not self._limits[each])
        # One kind's role may wait for another kind, so no kind may be shut out.
        return not busy[gvk] or sharing < self._shared_limit

    def _enqueue(self, key: Key, entry: _Entry, cause: Cause, now: float) -> None:
        _collect(entry.causes, cause)
        priority = Priority.of(cause)
        if key in self.running or (entry.line is not None and entry.line <= priority):
            return
        if entry.line is None:
            entry.since = now
            self.adds[key.gvk] += 1
        else:
            del self._lines[entry.line][key.gvk][key]
        entry.line = priority
        self._lines[priority][key.gvk][key] = None

    def _start(self, key: Key, priority: Priority, now: float) -> Ticket:
        entry = self._entries[key]
        del self._lines[priority][key.gvk][key]
        # What was held back is served by this run, whichever timer or cause has started it.
        held, entry.held = entry.held, None
        waiting = list(entry.parked)
        for cause in entry.causes:
            _collect(waiting, cause)
        causes = tuple(dict.fromkeys([*waiting, *filter(None, [held])]))
        entry.causes, entry.parked, entry.line, entry.overtaken = [], (), None, None
        if entry.timer and entry.timer[1].reason not in (Reason.PERIOD, Reason.REQUEUE):
            # This run is the retry, or the run that was held back.
            entry.overtaken, entry.timer = entry.timer, None
        self.running[key] = Ticket(key, causes, now - entry.since, now, held)
        return self.running[key]

    def _set_timer(self, key: Key, entry: _Entry, due: float, cause: Cause) -> None:
        if entry.timer and entry.timer[0] <= due:
            return
        entry.timer = (due, cause)
        heapq.heappush(self._timers, (due, next(self._sequence), key))
        if len(self._timers) > 2 * len(self._entries) + 100:
            self._timers = sorted(timer for timer in self._timers if self._is_set(timer))

    def _is_set(self, timer: tuple[float, int, Key]) -> bool:
        entry = self._entries.get(timer[2])
        return bool(entry and entry.timer and entry.timer[0] == timer[0])

    def _fire_timers(self, now: float) -> None:
        while self._timers and self._timers[0][0] <= now:
            if self._is_set(timer := heapq.heappop(self._timers)):
                entry = self._entries[timer[2]]
                assert entry.timer
                cause, entry.timer = entry.timer[1], None
                self._enqueue(timer[2], entry, cause, now)


def _collect(causes: list[Cause], cause: Cause) -> None:
    """Of too many causes the most urgent are kept, and those that are no mere echo."""
    if cause in causes:
        return
    # A run in flight may cover all requests but the latest, and all specs but the latest.
    causes[:] = [
        *(each for each in causes if not (each.requested_at and cause.requested_at)),
        cause,
    ]
    specs = [each for each in causes if each.spec]
    if len(causes) > _MOST_CAUSES and len(specs) > 1:
        causes.remove(specs[0])
    causes.sort(key=lambda each: (Priority.of(each), each.may_be_echo))
    del causes[_MOST_CAUSES:]
