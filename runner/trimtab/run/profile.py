"""Where a run's time went, by task and by API call. Pure. Times are in seconds since 1970.

Events take a longer way than requests. So a call waits here for the start of the next task, whose
time tells which of the two made it.
"""

from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar

from ansible_collections.trimtab.k8s.plugins.plugin_utils._failures import place_of
from trimtab.engine.interface import Event, moment_of
from trimtab.model.footprint import Right

Name = TypeVar("Name", bound=Hashable)

_MOST_COUNTED = 2000
_MOST_KEPT = 50
_LONGEST_NAME = 200
_START, _END, _OTHER_TASKS = "(before the first task)", "(after the last task)", "(other tasks)"
_OTHER_CALLS = ("", "", "(other calls)")
_DISCOVERY = ("get", "", "(discovery)")


@dataclass
class _Sum:
    count: int = 0
    seconds: float = 0
    longest: float = 0
    calls: int = 0
    call_seconds: float = 0

    def add(self, other: "_Sum") -> None:
        self.count += other.count
        self.seconds += other.seconds
        self.longest = max(self.longest, other.longest)
        self.calls += other.calls
        self.call_seconds += other.call_seconds


class Profile:
    def __init__(self, began: float) -> None:
        self._tasks: dict[tuple[str, str], _Sum] = {}
        self._calls: dict[tuple[str, str, str], _Sum] = {}
        self._waiting: deque[tuple[float, float]] = deque()
        self._task, self._since = (_START, ""), began

    def observe(self, event: Event, now: float) -> None:
        data, kind = event.get("event_data") or {}, event.get("event")
        if kind == "playbook_on_task_start":
            task = str(data.get("task", "")), str(data.get("task_path") or "")
            self._turn_to(task, min(moment_of(event), now))
        elif kind == "playbook_on_stats":
            self._turn_to((_END, ""), min(moment_of(event), now))

    def called(self, right: Right | None, began: float, ended: float) -> None:
        seconds = max(ended - began, 0)
        call = (right.verb, right.group, right.resource) if right else _DISCOVERY
        _count(self._calls, call, _OTHER_CALLS, _Sum(1, seconds, seconds))
        self._waiting.append((began, seconds))
        if len(self._waiting) > _MOST_COUNTED:
            self._charge()

    def close(self, now: float, mask: Callable[[str], str]) -> dict[str, Any]:
        """Return the profile as a run's record holds it."""
        self._turn_to((_END, ""), now)

        def shown(text: str) -> str:
            return mask(text)[:_LONGEST_NAME]  # in this order: half a secret is not recognised

        def place(path: str) -> dict[str, Any]:
            file, line = place_of(path)
            return {"file": shown(file), "line": line}

        tasks = [
            {"task": shown(name), **place(path), **_described(each)}
            | {"calls": each.calls, "callSeconds": round(each.call_seconds, 3)}
            for (name, path), each in _slowest(self._tasks, (_OTHER_TASKS, ""))
        ]
        calls = [
            {"verb": verb, "group": shown(group), "resource": shown(resource), **_described(each)}
            for (verb, group, resource), each in _slowest(self._calls, _OTHER_CALLS)
        ]
        return {"tasks": tasks, "calls": calls}

    def _turn_to(self, task: tuple[str, str], moment: float) -> None:
        while self._waiting and self._waiting[0][0] <= moment:
            self._charge()
        seconds = max(moment - self._since, 0)
        _count(self._tasks, self._task, (_OTHER_TASKS, ""), _Sum(1, seconds, seconds))
        self._task, self._since = task, self._since + seconds

    def _charge(self) -> None:
        call = _Sum(calls=1, call_seconds=self._waiting.popleft()[1])
        _count(self._tasks, self._task, (_OTHER_TASKS, ""), call)


def _count(sums: dict[Name, _Sum], name: Name, others: Name, more: _Sum) -> None:
    fits = name in sums or len(sums) < _MOST_COUNTED
    sums.setdefault(name if fits else others, _Sum()).add(more)


def _slowest(sums: dict[Name, _Sum], others: Name) -> list[tuple[Name, _Sum]]:
    """What does not fit is summed up at the end, so that the parts add up to the whole."""
    rest = sums.pop(others, _Sum())
    ranked = sorted(sums.items(), key=lambda each: -each[1].seconds)
    for _, each in ranked[_MOST_KEPT:]:
        rest.add(each)
    return ranked[:_MOST_KEPT] + [(others, rest)] * bool(rest.count)


def _described(each: _Sum) -> dict[str, Any]:
    return {
        "count": each.count,
        "seconds": round(each.seconds, 3),
        "longest": round(each.longest, 3),
    }
