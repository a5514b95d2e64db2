"""A moment that one process sets and others read, at no cost and with no message that could age."""

import math
import mmap
import os
import struct
import time
import weakref
from typing import Self

_SIZE = struct.calcsize("d")


def now() -> float:
    """A clock that nobody can set, and that runs on while the machine is suspended."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class SharedDeadline:
    def __init__(self, descriptor: int) -> None:
        """Take over the descriptor of a deadline that any process has made."""
        self.descriptor = descriptor
        self._cell = memoryview(mmap.mmap(descriptor, _SIZE)).cast("d")
        weakref.finalize(self, os.close, descriptor)

    @classmethod
    def at(cls, until: float = math.inf) -> Self:
        descriptor = os.memfd_create("deadline")
        os.ftruncate(descriptor, _SIZE)
        deadline = cls(descriptor)
        deadline.move(until)
        return deadline

    @property
    def left(self) -> float:
        return max(self._cell[0] - now(), 0)

    def move(self, until: float) -> None:
        self._cell[0] = max(until, 0.0)
