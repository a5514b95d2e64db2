"""A mapping that forgets. The caller brings the time."""

import math
from collections.abc import Hashable
from typing import Generic, TypeVar

from cachetools import TTLCache

_Value = TypeVar("_Value")


class Recent(Generic[_Value]):
    def __init__(self, seconds: float) -> None:
        self._now = 0.0
        self._entries = TTLCache[Hashable, _Value](math.inf, seconds, timer=lambda: self._now)

    def put(self, name: Hashable, value: _Value, now: float) -> None:
        self._now = now
        self._entries[name] = value

    def get(self, name: Hashable, now: float) -> _Value | None:
        self._now = now
        return self._entries.get(name)

    def drop(self, name: Hashable) -> None:
        self._entries.pop(name, None)
