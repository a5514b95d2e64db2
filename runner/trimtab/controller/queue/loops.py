"""Notices a resource whose runs keep causing one another, and says how long the next must wait.

Nothing proves that a change is the effect of a run, so this goes by what runs do in answer to it.
A *close* round changes the same kind of object again, or follows at once on the run before. A
*loose* round changes anything at all. A run that changes nothing is no round.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from trimtab.model.cause import Cause
from trimtab.model.objects import GVK, Key

FREE_ROUNDS = 5
FREE_LOOSE_ROUNDS = 20

_AT_ONCE = 1
_CLOSE_MEMORY, _LOOSE_MEMORY = 300, 60  # the quiet seconds that end a streak


@dataclass(frozen=True)
class Effect:
    """What a run changed."""

    written: Collection[Key] = ()
    elsewhere: bool = False
    """Ansible reports a change, which may lie outside the API."""


@dataclass
class _Streak:
    close: int = 0
    loose: int = 0
    subjects: set[Key] = field(default_factory=set)
    last_ended: float = 0


class Loops:
    """The streaks of one resource, one for each kind whose changes start its runs."""

    __slots__ = ("_at_once", "_streaks", "_wrote_until")

    def __init__(self) -> None:
        self._streaks: dict[GVK, _Streak] = {}
        self._wrote_until: float | None = None
        self._at_once = False

    def admit(self, cause: Cause, now: float, *, failing: bool) -> int:
        """Take note of a cause, and return how many rounds too many its run would make."""
        self._at_once |= self._wrote_until is not None and now < self._wrote_until + _AT_ONCE
        if not (cause.subject and cause.may_be_echo):
            return 0
        if not (streak := self._streaks.get(cause.subject.gvk)):
            return 0
        quiet = now - streak.last_ended
        if quiet > _CLOSE_MEMORY:
            del self._streaks[cause.subject.gvk]
            return 0
        if quiet > _LOOSE_MEMORY:
            streak.loose = 0
        # A bystander is not held up, unless the loop goes through ever new objects.
        if cause.subject not in streak.subjects and len(streak.subjects) < FREE_ROUNDS:
            return 0
        free = 1 if failing else FREE_ROUNDS
        return max(streak.close - free + 1, streak.loose - FREE_LOOSE_ROUNDS + 1, 0)

    def record(self, causes: Sequence[Cause], effect: Effect, now: float) -> None:
        """Count a run that has ended."""
        at_once, self._at_once = self._at_once, False
        self._wrote_until = now if effect.written else None
        if any(cause.subject and not cause.may_be_echo for cause in causes):
            self._streaks.clear()  # someone's edit, which may well be the cure
            return
        circular = any(cause.contested for cause in causes)
        subjects = {cause.subject for cause in causes if cause.subject}
        for gvk in {subject.gvk for subject in subjects}:
            streak = self._streaks.setdefault(gvk, _Streak())
            streak.last_ended = now
            if not (effect.written or effect.elsewhere):
                continue
            streak.loose += 1
            rewritten = [key for key in effect.written if key.gvk == gvk]
            if rewritten or (effect.written and (at_once or circular)):
                streak.close += 1
            if len(streak.subjects) < FREE_ROUNDS:
                streak.subjects.update(rewritten, (key for key in subjects if key.gvk == gvk))
