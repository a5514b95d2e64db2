"""Notices a task that waits. In a plan, what it waits for may never come. Pure."""

from collections.abc import Hashable

_A_PAUSE = 0.9  # seconds. A task may well ask twice in a row, but only one that polls sleeps.


class Waiting:
    def __init__(self) -> None:
        self._asked: dict[Hashable, float] = {}
        self._progressed = 0.0
        self.is_waiting = False

    def begin(self, now: float) -> None:
        """A task has begun, or the next item of its loop."""
        self._asked, self._progressed, self.is_waiting = {}, now, False

    def asked(self, question: Hashable, now: float, *, lasts: bool) -> None:
        """A request `lasts` if it is a watch, or follows a log."""
        if question not in self._asked:
            self._asked[question] = self._progressed = now
        self.is_waiting |= lasts or now - self._asked[question] >= _A_PAUSE

    def retried(self) -> None:
        self.is_waiting = True

    def seconds(self, now: float) -> float:
        """How long it has waited and asked nothing new."""
        return now - self._progressed if self.is_waiting else 0
