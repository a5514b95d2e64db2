"""Tells a run's own writes from everyone else's, when they come back as watch events.

An event can arrive before the answer to the write that caused it. So while a run has a write in
flight, its resource's events wait here until that answer names the version that was written.
"""

from collections import Counter, OrderedDict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from trimtab.model.objects import Key, uid
from trimtab.trigger.cause import Cause, Reason
from trimtab.trigger.change import Change

_MEMORY = 60  # seconds; an echo that comes later than this costs one needless run


class Version(NamedTuple):
    uid: str
    resource_version: str | None
    """None for the object's deletion."""

    @classmethod
    def of(cls, obj: Mapping[str, Any], *, deleted: bool = False) -> "Version":
        return cls(uid(obj), None if deleted else obj["metadata"].get("resourceVersion"))


@dataclass(frozen=True)
class Notice:
    """A change that concerns a resource, before it is known who made it."""

    change: Change
    reason: Reason | None
    even_if_own: bool


class Attribution:
    def __init__(self) -> None:
        self._in_flight: Counter[Key] = Counter()
        self._held: dict[Key, list[Notice]] = {}
        self._own_versions = _Recent()
        self._own_fields = _Recent()

    def write_started(self, key: Key) -> None:
        self._in_flight[key] += 1

    def write_ended(self, key: Key, versions: Iterable[Version], now: float) -> list[Cause]:
        for version in versions:
            self._own_versions.add((key, version), now)
        self._in_flight[key] -= 1
        if self._in_flight[key]:
            return []
        del self._in_flight[key]
        return [cause for held in self._held.pop(key, ()) for cause in self.notice(key, held, now)]

    def notice(self, key: Key, notice: Notice, now: float) -> list[Cause]:
        """Return the cause for running `key` that this change is, if it is one and if known yet."""
        if key in self._in_flight:
            self._held.setdefault(key, []).append(notice)
            return []
        change = notice.change
        touched = [(key, change.key, field) for field in change.fields or ("",)]
        version = Version.of(change.latest, deleted=not change.after)
        own = not change.listed and self._own_versions.has((key, version), now)
        if own:
            for place in touched:
                self._own_fields.add(place, now)
        if not notice.reason or (own and not notice.even_if_own):
            return []
        contested = next((place[2] for place in touched if self._own_fields.has(place, now)), None)
        spec = change.new_spec if change.key == key else None
        if notice.reason == Reason.DELETING:  # the fields are the server's, and it names nobody
            return [Cause(notice.reason, change.key, spec=spec)]
        return [Cause(notice.reason, change.key, change.fields, change.manager, contested, spec)]


class _Recent:
    """A set that forgets."""

    def __init__(self) -> None:
        self._added: OrderedDict[Hashable, float] = OrderedDict()

    def add(self, item: Hashable, now: float) -> None:
        self._added[item] = now
        self._added.move_to_end(item)
        while next(iter(self._added.values())) < now - _MEMORY:
            self._added.popitem(last=False)

    def has(self, item: Hashable, now: float) -> bool:
        return item in self._added and self._added[item] >= now - _MEMORY
