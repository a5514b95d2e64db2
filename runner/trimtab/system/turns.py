"""Lets processes take turns. One that is killed gives up its turn by that alone."""

import asyncio
import fcntl
import os
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress


@asynccontextmanager
async def turn_at(folder: str, patience: float) -> AsyncIterator[None]:
    """Go on after `patience` seconds even so: whoever has the turn may be frozen."""
    descriptor, last = os.open(folder, os.O_RDONLY), time.monotonic() + patience
    try:
        while time.monotonic() < last:
            with suppress(BlockingIOError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            await asyncio.sleep(0.005)
        yield
    finally:
        os.close(descriptor)
