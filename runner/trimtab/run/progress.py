"""What the runner needs from a run's events besides the verdict. Pure."""

import heapq
from collections.abc import Mapping
from typing import Any, NamedTuple

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.times import parse_duration
from trimtab.engine.interface import Event

_REQUEUE_ACTIONS = ("requeue_after", "operator_sdk.util.requeue_after", "trimtab.k8s.requeue_after")
_SHORTEST_REQUEUE = 1.0
_UNKNOWN_REQUEUE = 10.0
_SLOWEST = 5


class TaskTime(NamedTuple):
    seconds: float
    task: str


class Progress:
    def __init__(self) -> None:
        self.requeue_after: float | None = None
        self._slowest: list[TaskTime] = []
        self._current: tuple[str, float] | None = None

    def observe(self, event: Event, now: float) -> None:
        data, kind = event.get("event_data") or {}, event.get("event")
        if kind == "playbook_on_task_start":
            self._end_task(now)
            self._current = str(data.get("task", "")), now
        elif kind in ("runner_on_ok", "runner_item_on_ok") and _is_requeue(data):
            delay = _delay(data.get("res") or {})
            if delay is not None:
                self.requeue_after = min(delay, self.requeue_after or delay)

    def slowest(self, now: float) -> tuple[TaskTime, ...]:
        """Call this once the run has ended."""
        self._end_task(now)
        return tuple(self._slowest)

    def _end_task(self, now: float) -> None:
        if self._current:
            ended = TaskTime(now - self._current[1], self._current[0])
            self._slowest, self._current = heapq.nlargest(_SLOWEST, [*self._slowest, ended]), None


def _is_requeue(data: Mapping[str, Any]) -> bool:
    return any(data.get(key) in _REQUEUE_ACTIONS for key in ("task_action", "resolved_action"))


def _delay(result: Mapping[str, Any]) -> float | None:
    if not result.keys() & {"period", "censored"}:  # the sum of a loop
        return None
    try:
        return max(parse_duration(str(result["period"])), _SHORTEST_REQUEUE)
    except (KeyError, ValueError):
        # The time is hidden by no_log, or unreadable, but a polling finalizer must not be released.
        return _UNKNOWN_REQUEUE
