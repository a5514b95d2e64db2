"""The fork server, as the runner's process sees it."""

import asyncio
import socket
import subprocess
import sys
from collections.abc import Mapping

from trimtab.engine import wire
from trimtab.engine.channel import KILL_SECONDS

START_SECONDS = 120.0
"""Generous, because importing Ansible under a small CPU limit is slow."""


class EngineDown(Exception):
    """The fork server cannot take jobs."""


class ForkServer:
    """One fork server process. It ends when its control socket closes."""

    def __init__(self, engine: str, environment: Mapping[str, str], companion: str) -> None:
        self._control, theirs = socket.socketpair()
        self._control.setblocking(False)
        with theirs:
            try:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "trimtab.engine.jobs.server", engine, companion],
                    stdin=theirs.fileno(),
                    env=environment,
                    # A signal to the runner's process group must not end plays that may drain.
                    start_new_session=True,
                )
            except OSError:
                self._control.close()
                raise

    async def wait_until_ready(self) -> None:
        try:
            async with asyncio.timeout(START_SECONDS):
                answer = await asyncio.get_running_loop().sock_recv(self._control, 4096)
        except TimeoutError:
            raise EngineDown(f"it was not ready after {START_SECONDS:.0f} s") from None
        if answer != wire.READY:
            raise EngineDown(answer.decode(errors="replace") or "it ended while starting")

    @property
    def alive(self) -> bool:
        return self._control.fileno() >= 0 and self._process.poll() is None

    def open_channel(self, kind: bytes) -> socket.socket:
        """Have the processes for one job forked, and give the socket that leads to them."""
        ours, theirs = socket.socketpair()
        with theirs:
            try:
                wire.send_descriptors(self._control, [theirs.fileno()], kind)
            except OSError:
                ours.close()
                raise
        return ours

    async def stop(self, patience: float) -> None:
        self._control.close()
        try:
            await self._wait(patience)
        finally:
            self._process.kill()
        await self._wait(KILL_SECONDS)

    async def _wait(self, seconds: float) -> None:
        # Polling needs no child watcher, which a program that embeds the runner may own.
        for _ in range(int(seconds / 0.01)):
            if self._process.poll() is not None:
                return
            await asyncio.sleep(0.01)
