"""Writes to standard output or error without ever blocking the runner on a reader that stalls."""

import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import TextIO

_BACKLOG = 8 * 2**20


class LogStream:
    def __init__(self, stream: Callable[[], TextIO]) -> None:
        self._stream = stream
        self._pending: deque[str] = deque()
        self._size = self._dropped = 0
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None

    def write(self, line: str) -> None:
        with self._changed:
            if self._size > _BACKLOG:
                self._dropped += 1
                return
            if self._dropped:
                line = f"[{self._dropped} lines were lost: the reader fell behind]\n{line}"
                self._dropped = 0
            self._pending.append(line)
            self._size += len(line) + 1
            self._changed.notify_all()
            if not self._thread:
                self._thread = threading.Thread(target=self._pump, name="output", daemon=True)
                self._thread.start()

    def flush(self, timeout: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._size, timeout)

    def _pump(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._pending)
                text = "\n".join([*self._pending, ""])
                self._pending.clear()
            with suppress(OSError, ValueError):  # nobody is reading
                stream = self._stream()
                encoding = stream.encoding or "utf-8"
                stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
                stream.flush()
            with self._changed:
                self._size -= len(text)
                self._changed.notify_all()


STDOUT = LogStream(lambda: sys.stdout)
STDERR = LogStream(lambda: sys.stderr)
