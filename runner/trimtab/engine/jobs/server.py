"""The fork server: loads what jobs need once, and forks a keeper for each socket it is handed.

It has one thread, so forking is safe, and it never sees a job's variables or credentials.
"""

import contextlib
import os
import select
import signal
import socket
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

from trimtab.engine import wire
from trimtab.engine.interface import Exit
from trimtab.engine.jobs import async_tasks, cold, companion, keeper, processes, recorder, scratch
from trimtab.system.importing import loading_for_good


@dataclass(frozen=True)
class Kept:
    channel: socket.socket
    """Held open so that the runner sees its end only once the job's processes are gone."""
    folder: Path


class Server:
    def __init__(
        self,
        control: socket.socket,
        get_ready: recorder.GetReady,
        companion_main: companion.Main | None,
        before_fork: Callable[[], None] = lambda: None,
    ) -> None:
        self._control = control
        self._before_fork = before_fork
        self._get_ready, self._companion_main = get_ready, companion_main
        self._exits = processes.ChildExits()
        self._jobs: dict[int, Kept] = {}

    def serve(self) -> None:
        processes.adopt_orphans()
        self._control.sendall(wire.READY)
        while True:
            ready, _, _ = select.select([self._control.fileno(), self._exits.fileno()], [], [])
            if self._exits.fileno() in ready:
                self._clear_up()
            if self._control.fileno() in ready and not self._accept():
                break
        # The runner is gone, and each keeper has seen that too. Wait a little for them.
        while self._jobs and select.select([self._exits], [], [], 3)[0]:
            self._clear_up()
        processes.kill_descendants()
        for kept in self._jobs.values():
            scratch.remove(kept.folder)

    def _accept(self) -> bool:
        kind, descriptors = wire.receive_descriptors(self._control)
        if descriptors:
            channel = socket.socket(fileno=descriptors[0])
            try:
                self._fork_keeper(channel, accompanied=kind == wire.ACCOMPANIED)
            except OSError as error:
                refusal = Exit(wire.NOT_RUN, f"The run could not be started: {error}")
                with channel, contextlib.suppress(OSError):
                    channel.settimeout(5)
                    if kind == wire.ALONE:  # closing with the job unread would reset the socket
                        with channel.makefile("rb") as lines:
                            lines.readline()
                    channel.sendall(wire.encode("exit", asdict(refusal)))
        return bool(kind)

    def _fork_keeper(self, channel: socket.socket, *, accompanied: bool) -> None:
        self._before_fork()
        folder = scratch.create()

        def keep() -> None:
            self._exits.close()
            self._control.close()
            for other in self._jobs.values():
                other.channel.close()
            main = self._companion_main if accompanied else None
            keeper.keep(channel, self._get_ready, folder, main)

        try:
            self._jobs[processes.fork(keep)] = Kept(channel, folder)
        except OSError:
            scratch.remove(folder)
            raise

    def _clear_up(self) -> None:
        codes = self._exits.reap()
        ended = [self._jobs.pop(pid) for pid in codes if pid in self._jobs]
        if any(codes.values()):  # a keeper was killed, and its descendants are ours now
            async_tasks.kill_with_the_rest(spare=lambda pid: pid in self._jobs)
        for kept in ended:
            scratch.remove(kept.folder)
            kept.channel.close()


def _take_control_socket() -> socket.socket:
    control = socket.socket(fileno=os.dup(0))
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)
    return control


def main(engine: str, companion_module: str) -> None:
    control = _take_control_socket()
    signal.pthread_sigmask(signal.SIG_SETMASK, ())  # the mask is inherited from whoever embeds us
    with loading_for_good():
        companion_main = companion.preload(companion_module) if companion_module else None
        if engine == "warm":
            from trimtab.engine.warm.boot import WarmEngine

            warm = WarmEngine()
            server = Server(control, warm.get_ready, companion_main, warm.before_fork)
        else:
            server = Server(control, lambda channel: cold.run, companion_main)
    server.serve()


if __name__ == "__main__":
    main(*sys.argv[1:])
