"""What waits to be sent to one client. Putting never waits, so no client can slow a run."""

import asyncio
import json
from collections import deque
from collections.abc import Callable

_CAPACITY = 2**20


class Outbox:
    def __init__(self, on_drop: Callable[[], None], capacity: int = _CAPACITY) -> None:
        self._on_drop, self._capacity = on_drop, capacity
        self._messages: deque[str] = deque()
        self._size = self._lost = 0
        self._filled = asyncio.Event()

    def put(self, message: str) -> None:
        """When full, drop the oldest: the end of a run says more than its middle."""
        self._messages.append(message)
        self._size += len(message)
        while self._size > self._capacity and len(self._messages) > 1:
            self._size -= len(self._messages.popleft())
            self._lost += 1
            self._on_drop()
        self._filled.set()

    async def get(self) -> str:
        """Return the next message, or word of those that were dropped in its place."""
        while not self._messages:
            self._filled.clear()
            await self._filled.wait()
        if lost := self._lost:
            self._lost = 0
            return json.dumps({"type": "lost", "events": lost})
        self._size -= len(message := self._messages.popleft())
        return message
