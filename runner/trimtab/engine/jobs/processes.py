"""Forking, and ending whole process trees, whatever their members do to get away."""

import contextlib
import ctypes
import os
import pickle
import signal
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar, cast

import psutil

T = TypeVar("T")

_PR_SET_CHILD_SUBREAPER = 36
_KILL_SECONDS = 4.0
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None


def adopt_orphans() -> None:
    """Become the parent of every descendant that loses its own, so that daemons stay in reach."""
    if _prctl is not None:
        _prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def volunteer_for_oom_killer() -> None:
    """When memory runs out, have the kernel kill this process or a descendant, not the runner."""
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def fork(work: Callable[[], int | None]) -> int:
    """Do `work` in a child, which exits with its result and never returns to the caller."""
    if pid := os.fork():
        return pid
    code = 1
    try:
        code = work() or 0
    except BaseException:
        traceback.print_exc()
        sys.stderr.flush()
    finally:
        os._exit(code)


class Standby(Generic[T]):
    """A child that is forked before its work is known, and ends if none is to come."""

    def __init__(self, work: Callable[[Callable[[], T]], int | None]) -> None:
        """`work` is given the call that waits for what `give` sends."""
        reader, self._writer = os.pipe()

        def receive() -> T:
            with os.fdopen(reader, "rb") as pipe:
                if not (data := pipe.read()):
                    os._exit(0)
            return cast(T, pickle.loads(data))

        def stand_by() -> int | None:
            os.close(self._writer)
            return work(receive)

        self.pid = fork(stand_by)
        os.close(reader)

    def give(self, work: T) -> None:
        # Whoever waits for the child learns of its death.
        with contextlib.suppress(BrokenPipeError), os.fdopen(self._writer, "wb") as pipe:
            pickle.dump(work, pipe)

    def dismiss(self) -> None:
        os.close(self._writer)
        os.waitpid(self.pid, 0)


def kill_descendants(spare: Callable[[int], bool] = lambda pid: False) -> None:
    """Kill and reap all children but those to `spare`, and all that descends from them.

    The caller must have adopted orphans. Then each death hands it the next generation, and only
    its own children are ever signalled, whose ids cannot have passed to another process.
    """
    deadline = time.monotonic() + _KILL_SECONDS
    while time.monotonic() < deadline:
        doomed = [pid for pid in children() if not spare(pid)]
        if not doomed:
            return
        for pid in doomed:
            with contextlib.suppress(ProcessLookupError, PermissionError, ChildProcessError):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, os.WNOHANG)
        time.sleep(0.001)


def children() -> list[int]:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return []
    try:
        listed = Path(f"/proc/self/task/{os.getpid()}/children").read_text()
    except OSError:  # not every kernel offers the list
        return [child.pid for child in psutil.Process().children()]
    return [int(pid) for pid in listed.split()]


class ChildExits:
    """A descriptor that becomes readable when a child ends, to wait on beside sockets."""

    def __init__(self) -> None:
        self._read, self._write = os.pipe()
        os.set_blocking(self._read, False)
        os.set_blocking(self._write, False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(self._write, warn_on_full_buffer=False)

    def fileno(self) -> int:
        return self._read

    def reap(self) -> dict[int, int]:
        """Give the exit code, or negated signal, of each child that has ended."""
        with contextlib.suppress(BlockingIOError):
            os.read(self._read, 4096)
        ended = {}
        with contextlib.suppress(ChildProcessError):
            while (found := os.waitpid(-1, os.WNOHANG))[0]:
                ended[found[0]] = os.waitstatus_to_exitcode(found[1])
        return ended

    def close(self) -> None:
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.close(self._read)
        os.close(self._write)
