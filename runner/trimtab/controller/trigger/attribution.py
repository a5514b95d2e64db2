"""Tells a run's own writes from everyone else's, when they come back as watch events.

An event can arrive before the answer to the write that caused it. So while a run has a write in
flight, the events of its resource, and of the object written to, wait here for that answer.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from trimtab.controller.trigger.change import Change
from trimtab.controller.trigger.recent import Recent
from trimtab.model.cause import SWITCHES, Cause, Reason, Version
from trimtab.model.objects import Key, resource_version
from trimtab.model.ownership import claims_on

_MEMORY = 60  # seconds; an echo that comes later than this costs one needless run
_DISPUTE = 600  # how long another's run, and the rollout after it, may take to answer a write


@dataclass(frozen=True)
class Notice:
    """A change that concerns a resource, before it is known who made it."""

    change: Change
    reason: Reason | None
    even_if_own: bool


class Attribution:
    def __init__(self) -> None:
        self._in_flight: Counter[Key] = Counter()
        self._held: dict[Key, list[tuple[Key, Notice]]] = {}
        self._writers: Recent[Key] = Recent(_MEMORY)
        """By version: the resource whose run wrote it."""
        self._own_fields: Recent[bool] = Recent(_DISPUTE)
        self._yielded: Recent[bool] = Recent(_DISPUTE)
        self._ancestors: Recent[frozenset[Key]] = Recent(_MEMORY)
        """By resource: those whose runs, one starting the next, led to its latest cause."""

    def write_started(self, writer: Key, target: Key) -> None:
        self._in_flight.update({writer, target})

    def write_ended(
        self, writer: Key, target: Key, versions: Iterable[Version], now: float
    ) -> list[tuple[Key, Cause]]:
        for version in versions:
            self._writers.put(version, writer, now)
        self._in_flight -= Counter({writer, target})
        return [
            (key, cause)
            for free in {writer, target} - self._in_flight.keys()
            for key, held in self._held.pop(free, ())
            for cause in self.notice(key, held, now)
        ]

    def notice(self, key: Key, notice: Notice, now: float) -> list[Cause]:
        """Return the cause for running `key` that this change is, if it is one and if known yet."""
        if busy := next(filter(self._in_flight.get, (key, notice.change.key)), None):
            self._held.setdefault(busy, []).append((key, notice))
            return []
        change = notice.change
        fields = change.fields or ("",)
        version = Version.of(change.latest, deleted=not change.after)
        writer = None if change.listed else self._writers.get(version, now)
        if writer == key:
            for field in fields:
                self._own_fields.put((key, change.key, field), True, now)
        if not notice.reason or (writer == key and not notice.even_if_own):
            return []
        if self._yields(key, writer, notice, now):
            return []
        if notice.reason in SWITCHES:
            return [Cause(notice.reason)]
        spec = change.new_spec if change.key == key else None
        if notice.reason == Reason.DELETING:  # the fields are the server's, and it names nobody
            return [Cause(notice.reason, change.key, spec=spec)]
        circular = self._closes_a_circle(key, writer, now)
        contested = circular or any(self._own_fields.get((key, change.key, f), now) for f in fields)
        if notice.reason == Reason.REQUESTED:
            at = resource_version(change.latest)
            return [Cause(notice.reason, key, (), change.manager, contested, requested_at=at)]
        if change.key == key:
            return [Cause(notice.reason, key, change.fields, change.manager, contested, spec)]
        cause = Cause(notice.reason, change.key, contested=contested, version=version)
        if notice.reason == Reason.DEPENDENT_PROGRESSED:
            return [replace(cause, fields=(change.progress,))]
        return [replace(cause, fields=change.fields, manager=change.manager)]

    def _yields(self, key: Key, writer: Key | None, notice: Notice, now: float) -> bool:
        """Of owners that disagree on a field only the first insists, or they would never stop."""
        change = notice.change
        if notice.reason == Reason.DEPENDENT_PROGRESSED:  # the rollout of the first one's repair
            return bool(self._yielded.get((key, change.key), now))
        if notice.reason != Reason.DEPENDENT_CHANGED or not writer or writer == key:
            return False
        if not any(self._own_fields.get((key, change.key, each), now) for each in change.fields):
            return False
        owners = [(claim.group_kind, claim.name) for claim in claims_on(change.latest)]
        own, theirs = ((each.gvk.group_kind, each.name) for each in (key, writer))
        if yields := theirs in owners and own in owners[1:]:
            self._yielded.put((key, change.key), True, now)
        return yields

    def _closes_a_circle(self, key: Key, writer: Key | None, now: float) -> bool:
        ancestors = frozenset({writer, *(self._ancestors.get(writer, now) or ())} if writer else ())
        self._ancestors.put(key, ancestors, now)
        return key in ancestors
