"""Whom a keeper works for: the runner itself, or the runner and the job's companion."""

import contextlib
import dataclasses
import importlib
import os
import select
import socket
import sys
import time
from collections.abc import Callable, Sequence

from trimtab.engine import wire
from trimtab.engine.interface import Exit, Job
from trimtab.engine.jobs import processes
from trimtab.system.deadline import SharedDeadline

Main = Callable[..., None]

_LAST_SECONDS = 4.5
"""For the companion of a cancelled job. The runner waits a little longer for the keeper."""


def preload(module: str) -> Main:
    """Import the companion's code, and leave Ansible to find its collections as if we had not."""
    main = importlib.import_module(module).main
    names = [name for name in sys.modules if name.partition(".")[0] == "ansible_collections"]
    ours = {name: sys.modules.pop(name) for name in names}

    def with_our_collection(*arguments: object) -> None:
        sys.modules.update(ours)
        main(*arguments)

    return with_our_collection


class Client:
    def __init__(self, runner: socket.socket) -> None:
        self.peer = runner
        """Gives the job, and takes its events."""
        self._runner = runner

    def begins(self, child_exits: int) -> bool:
        """Wait until there is a job to come, and say if there is."""
        return True

    def job(self) -> Job | None:
        with contextlib.suppress(ConnectionError), self.peer.makefile("rb") as lines:
            return wire.decode_job(lines.readline())
        return None

    def wait(self, descriptors: Sequence[int], *, heed_peer: bool = False) -> list[int]:
        """Give those that can be read, or none once the job is cancelled."""
        ends = {self._runner.fileno(), *([self.peer.fileno()] if heed_peer else [])}
        while (left := self._seconds_left()) != 0:
            if ready := select.select([*descriptors, *ends], [], [], left)[0]:
                return [] if ends.intersection(ready) else ready
        return []

    def tell_early(self, outcome: Exit) -> None:
        """The play is over, though its processes may not be gone yet."""

    def tell(self, outcome: Exit) -> None:
        self._runner.sendall(_exit_line(outcome))

    def is_companion(self, pid: int) -> bool:
        return False

    def keep_only_peer(self) -> None:
        """In the recorder, from which the play is forked."""

    def _seconds_left(self) -> float | None:
        return None


class Accompanied(Client):
    def __init__(self, runner: socket.socket, main: Main) -> None:
        super().__init__(runner)
        self.peer, theirs = socket.socketpair()
        self._done, at_work = os.pipe()

        def accompany() -> None:
            runner.close()
            self.peer.close()
            processes.volunteer_for_oom_killer()
            if descriptors := wire.receive_descriptors(theirs)[1]:
                main(theirs, *descriptors)
            os.close(at_work)  # sooner than its exit, which comes once all memory is freed

        self._pid = processes.fork(accompany)
        theirs.close()
        os.close(at_work)
        self._is_told = False

    def begins(self, child_exits: int) -> bool:
        runner = self._runner.fileno()
        if runner not in select.select([runner, child_exits], [], [])[0]:
            return False  # the runner will ask for other processes
        if not (descriptors := wire.receive_descriptors(self._runner)[1]):
            return False
        wire.send_descriptors(self.peer, descriptors)
        for descriptor in descriptors[1:]:
            os.close(descriptor)
        self._deadline = SharedDeadline(descriptors[0])
        self.peer.sendall(wire.encode("keeper", os.getpid()))
        return True

    def job(self) -> Job | None:
        return super().job() if self.wait([self.peer.fileno()]) else None

    def tell_early(self, outcome: Exit) -> None:
        if select.select([], [self.peer], [], 0)[1]:
            self._tell_companion(outcome)

    def tell(self, outcome: Exit) -> None:
        """The companion ends first. Only a cancellation limits its time for the last events."""
        last_moment = None
        while last_moment is None or time.monotonic() < last_moment:
            ends = [self._runner.fileno()] if last_moment is None else []
            untold = [] if self._is_told else [self.peer]
            ready, room, _ = select.select([self._done, *ends], untold, [], 0.25)
            if self._done in ready:
                break
            if room:
                self._tell_companion(outcome)
            if last_moment is None and (ready or not self._deadline.left):
                last_moment = time.monotonic() + _LAST_SECONDS
        super().tell(outcome)

    def is_companion(self, pid: int) -> bool:
        return pid == self._pid

    def keep_only_peer(self) -> None:
        self._runner.close()
        os.close(self._done)

    def _tell_companion(self, outcome: Exit) -> None:
        with contextlib.suppress(OSError):
            self.peer.send(_exit_line(outcome), socket.MSG_DONTWAIT)
        self._is_told = True

    def _seconds_left(self) -> float:
        # The runner may move the deadline, and `select` stands still during a suspend.
        return min(self._deadline.left, 1)


def _exit_line(outcome: Exit) -> bytes:
    # The recorder may have died in the middle of a line.
    return b"\n" + wire.encode("exit", dataclasses.asdict(outcome))
