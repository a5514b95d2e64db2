"""Says in the footprint which task used each right, and which reached outside the API. Pure.

Events take a longer way than requests. So a request waits here for the start of the next task,
whose time tells which of the two made it.
"""

from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from math import inf

from trimtab.engine.interface import Event, moment_of
from trimtab.model.footprint import MOST_ENTRIES, Footprint, Right
from trimtab.model.rights import Use
from trimtab.run.masking import Findings, Masker

_INTO_THE_CLUSTER = ("attach", "exec", "portforward", "proxy")
_LONGEST_NAME = 200
_BEFORE_ANY_TASK = "the start of the play"


class Tasks:
    def __init__(self, footprint: Footprint, mask: Masker) -> None:
        self._footprint, self._mask = footprint, mask
        self._task = ""
        self._requests: deque[tuple[float, Callable[[str], None]]] = deque()

    def requested(self, right: Right, now: float) -> None:
        """`now` is in seconds since 1970, like the time of an event."""
        self.attribute(now, partial(self._charge, right))

    def implied(self, use: Use, now: float) -> None:
        self.attribute(now, lambda task: self._footprint.note_implied(use._replace(purpose=task)))

    def attribute(self, now: float, note: Callable[[str], None]) -> None:
        """Have `note` called with the name of the task that is under way, once that is known."""
        self._requests.append((now, note))
        if len(self._requests) > MOST_ENTRIES:
            self._requests.popleft()[1](self._task)

    def observe(self, event: Event) -> None:
        if event.get("event") == "playbook_on_task_start":
            self._end_task(moment_of(event))
            self._task = self._name(str((event.get("event_data") or {}).get("task", "")))

    def close(self, witnessed: Iterable[Findings]) -> None:
        """`witnessed` is all that `engine/reach` has reported."""
        footprint, mask = self._footprint, self._mask
        self._take(witnessed)
        self._end_task(inf)
        # Once more: a task may be named after a value that only later went into a Secret.
        footprint.rights = {right: mask.within(names) for right, names in footprint.rights.items()}
        footprint.implied = {use._replace(purpose=mask(use.purpose)) for use in footprint.implied}
        footprint.outside = {mask(name): means for name, means in footprint.outside.items()}

    def _take(self, witnessed: Iterable[Findings]) -> None:
        footprint, was_observed = self._footprint, False
        for each in witnessed:
            was_observed |= "observing" in each
            if "means" in each:
                task = self._name(each["task"]) or _BEFORE_ANY_TASK
                footprint.note_outside(task, self._mask(each["means"]), refused=each["refused"])
            if "doubt" in each:
                footprint.note_doubt(each["doubt"], task=self._name(each["task"]))
            for path in each.get("files", ()):
                footprint.note_file(path)
            for name in each.get("variables", ()):
                footprint.note_variable(name)
        footprint.complete &= was_observed

    def _name(self, task: str) -> str:
        return self._mask(task)[:_LONGEST_NAME]

    def _end_task(self, moment: float) -> None:
        while self._requests and self._requests[0][0] < moment:
            self._requests.popleft()[1](self._task)

    def _charge(self, right: Right, task: str) -> None:
        self._footprint.note_right(right, task)
        if right.resource.partition("/")[2] in _INTO_THE_CLUSTER:
            self._footprint.note_outside(task, right.resource)
