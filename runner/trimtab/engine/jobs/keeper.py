"""Watches over one job, and leaves nothing of it behind.

The keeper runs no part of Ansible and holds next to no memory of its own, so it is still there
when anything below it hangs, floods or is killed. A job's `async` tasks may outlast its play, and
the keeper then stays with them after it has reported the exit.
"""

import contextlib
import dataclasses
import errno
import os
import shutil
import signal
import socket
from collections.abc import Callable
from pathlib import Path

from trimtab.engine import wire
from trimtab.engine.interface import DISK_FULL, Exit, Job
from trimtab.engine.jobs import (
    api_access,
    async_tasks,
    companion,
    layout,
    processes,
    recorder,
    scratch,
)
from trimtab.errors import TrimtabError

_NEARLY_FULL_BYTES = 2**20
_CANCELLED = Exit(wire.NOT_RUN, "The run was cancelled", cancelled=True)


def keep(
    channel: socket.socket,
    get_ready: recorder.GetReady,
    folder: Path,
    companion_main: companion.Main | None,
) -> None:
    """Fork a job's processes, wait for the job and see it through. `folder` is for its files."""
    processes.adopt_orphans()
    os.setsid()
    task_umask = os.umask(0o077)
    try:
        with contextlib.suppress(ConnectionError):  # the runner is gone, and so is the job
            channel.sendall(wire.encode("keeper", os.getpid()))
            try:
                client = (
                    companion.Accompanied(channel, companion_main)
                    if companion_main
                    else companion.Client(channel)
                )
                recording = _Recorder(client, get_ready, folder, task_umask)
            except OSError as error:
                problem = f"No process could be started for the run: {error.strerror}"
                companion.Client(channel).tell(Exit(wire.NOT_RUN, problem))
                return
            if client.begins(recording.exits.fileno()):
                _see_through(client, recording, folder)
    finally:
        async_tasks.kill_with_the_rest()
        scratch.remove(folder)


class _Recorder:
    """The recorder's process, which is forked before there is a job."""

    def __init__(
        self, client: companion.Client, get_ready: recorder.GetReady, folder: Path, task_umask: int
    ) -> None:
        self._client, self.exits = client, processes.ChildExits()
        self._reports, report = os.pipe()

        def stand_by(receive: Callable[[], Job]) -> None:
            self.exits.close()
            client.keep_only_peer()
            processes.volunteer_for_oom_killer()
            run = get_ready(client.peer)
            signal.signal(signal.SIGCHLD, lambda *_: os._exit(0))  # no job for a dead play
            job = receive()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            outcome = _record(job, run, client.peer, folder, task_umask)
            os.write(report, wire.encode("exit", dataclasses.asdict(outcome)))

        self._process = processes.Standby(stand_by)

    def record(self, job: Job) -> Exit | None:
        """Wait for the recorder's report, its death, or (giving None) a cancellation."""
        self._process.give(job)
        while ready := self._client.wait([self._reports, self.exits.fileno()], heed_peer=True):
            if self._reports in ready:
                return Exit(**wire.decode(os.read(self._reports, 2**16))[1])
            code = self.exits.reap().get(self._process.pid, 0)
            if code > 0:
                return Exit(
                    wire.NOT_RUN, "Recording Ansible's output failed; the runner's log says why"
                )
            if code < 0:
                return Exit(code)
        return None


def _see_through(client: companion.Client, recording: _Recorder, folder: Path) -> None:
    if not (job := client.job()):
        client.tell(_CANCELLED)
        return
    if not (ending := recording.record(job)):
        async_tasks.kill_with_the_rest(spare=client.is_companion)
    outcome = _conclude(job, ending, folder)
    client.tell_early(outcome)  # the verdict need not wait until the kernel has freed all memory
    async_tasks.kill_all_else(spare=client.is_companion)
    api_access.return_discovery(job.api, folder)
    goes_on = async_tasks.are_running()
    if not goes_on:
        processes.kill_descendants(spare=client.is_companion)
        scratch.remove(folder)
    client.tell(dataclasses.replace(outcome, goes_on=goes_on))
    if goes_on:
        async_tasks.drop_old_results()
        while async_tasks.are_running() and client.wait([recording.exits.fileno()]):
            recording.exits.reap()


def _conclude(job: Job, outcome: Exit | None, folder: Path) -> Exit:
    if outcome is None:
        outcome, status = _CANCELLED, "canceled"
    else:
        outcome = _explain(outcome, (job.directory, folder))
        status = "failed" if outcome.code else "successful"
    layout.finish(job, outcome.code, status)
    return outcome


def _record(
    job: Job, run: recorder.Run, channel: socket.socket, folder: Path, task_umask: int
) -> Exit:
    try:
        api_access.borrow_discovery(job.api, folder)
        return run(recorder.Recording(job, recorder.configure(job, folder), channel, task_umask))
    except TrimtabError as error:
        return Exit(wire.NOT_RUN, str(error))
    except OSError as error:
        place = error.filename or job.directory
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            return Exit(wire.NOT_RUN, _disk_is_full(place))
        return Exit(wire.NOT_RUN, f"The run could not use {place}: {error.strerror or error}")


def _explain(outcome: Exit, folders: tuple[Path, ...]) -> Exit:
    """Name a cause that Ansible could not report, because it struck Ansible itself."""
    if outcome.problem or outcome.code == 0:
        return outcome
    if outcome.code == -signal.SIGKILL:
        problem = "Ansible was killed by SIGKILL, which usually means that memory ran out"
        return dataclasses.replace(outcome, problem=problem)
    for folder in folders:
        with contextlib.suppress(OSError):
            if shutil.disk_usage(folder).free < _NEARLY_FULL_BYTES:
                return dataclasses.replace(outcome, problem=_disk_is_full(folder))
    return outcome


def _disk_is_full(place: object) -> str:
    return f"{DISK_FULL} {place}"
