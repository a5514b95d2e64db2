"""A mapping that forgets. The caller brings the time."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

_Value = TypeVar("_Value")


class Recent(Generic[_Value]):
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._entries: OrderedDict[Hashable, tuple[float, _Value]] = OrderedDict()

    def put(self, name: Hashable, value: _Value, now: float) -> None:
        self._entries[name] = now, value
        self._entries.move_to_end(name)
        while next(iter(self._entries.values()))[0] < now - self._seconds:
            self._entries.popitem(last=False)

    def get(self, name: Hashable, now: float) -> _Value | None:
        entry = self._entries.get(name)
        return entry[1] if entry and entry[0] >= now - self._seconds else None

    def drop(self, name: Hashable) -> None:
        self._entries.pop(name, None)
