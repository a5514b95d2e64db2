"""Tells a run's own writes from everyone else's, when they come back as watch events.

An event can arrive before the answer to the write that caused it. So while a run has a write in
flight, the events of its resource, and of the one written to, wait here for that answer.
"""

from collections import Counter, OrderedDict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from trimtab.model.objects import Key, uid
from trimtab.trigger.cause import Cause, Reason
from trimtab.trigger.change import Change

_MEMORY = 60  # seconds; an echo that comes later than this costs one needless run
_Value = TypeVar("_Value")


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
        self._writers: _Recent[Key] = _Recent()
        """By version: the resource whose run wrote it."""
        self._own_fields: _Recent[bool] = _Recent()
        self._ancestors: _Recent[frozenset[Key]] = _Recent()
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
            for key in {writer, target} - self._in_flight.keys()
            for held in self._held.pop(key, ())
            for cause in self.notice(key, held, now)
        ]

    def notice(self, key: Key, notice: Notice, now: float) -> list[Cause]:
        """Return the cause for running `key` that this change is, if it is one and if known yet."""
        if key in self._in_flight:
            self._held.setdefault(key, []).append(notice)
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
        spec = change.new_spec if change.key == key else None
        if notice.reason == Reason.DELETING:  # the fields are the server's, and it names nobody
            return [Cause(notice.reason, change.key, spec=spec)]
        circular = self._closes_a_circle(key, writer, now)
        contested = next(
            (f for f in fields if circular or self._own_fields.get((key, change.key, f), now)), None
        )
        return [Cause(notice.reason, change.key, change.fields, change.manager, contested, spec)]

    def _closes_a_circle(self, key: Key, writer: Key | None, now: float) -> bool:
        ancestors = frozenset({writer, *(self._ancestors.get(writer, now) or ())} if writer else ())
        self._ancestors.put(key, ancestors, now)
        return key in ancestors


class _Recent(Generic[_Value]):
    """A mapping that forgets."""

    def __init__(self) -> None:
        self._entries: OrderedDict[Hashable, tuple[float, _Value]] = OrderedDict()

    def put(self, name: Hashable, value: _Value, now: float) -> None:
        self._entries[name] = now, value
        self._entries.move_to_end(name)
        while next(iter(self._entries.values()))[0] < now - _MEMORY:
            self._entries.popitem(last=False)

    def get(self, name: Hashable, now: float) -> _Value | None:
        entry = self._entries.get(name)
        return entry[1] if entry and entry[0] >= now - _MEMORY else None
