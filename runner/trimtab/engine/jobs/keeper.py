"""Watches over one job, and leaves nothing of it behind.

The keeper runs no part of Ansible and holds next to no memory of its own, so it is still there
when anything below it hangs, floods or is killed. A job's `async` tasks may outlast its play, and
the keeper then stays with them after it has reported the exit.
"""

import contextlib
import dataclasses
import errno
import os
import select
import shutil
import signal
import socket
from collections.abc import Callable
from pathlib import Path

from trimtab.engine import wire
from trimtab.engine.interface import Exit, Job
from trimtab.engine.jobs import api_access, async_tasks, layout, processes, recorder, scratch
from trimtab.errors import TrimtabError

Run = Callable[[recorder.Recording], Exit]

_NEARLY_FULL_BYTES = 2**20


def keep(channel: socket.socket, run: Run, folder: Path) -> None:
    """Take a job from the channel and see it through. `folder` is its temporary folder."""
    processes.adopt_orphans()
    os.setsid()
    with contextlib.suppress(ConnectionError):  # the runner is gone, and so is the job
        channel.sendall(wire.encode("keeper", os.getpid()))
        with channel.makefile("rb") as lines:
            job = wire.decode_job(lines.readline())
        if job is None:
            return
        task_umask = os.umask(0o077)
        exits = processes.ChildExits()
        try:
            outcome = _supervise(
                channel, exits, lambda: _record(job, run, channel, folder, task_umask)
            )
            if outcome is None:
                async_tasks.kill_with_the_rest()
            else:
                async_tasks.kill_all_else()
            goes_on = async_tasks.are_running()
            outcome = dataclasses.replace(_conclude(job, outcome, folder), goes_on=goes_on)
            if not goes_on:
                processes.kill_descendants()
                scratch.remove(folder)
            # The recorder may have died in the middle of a line.
            channel.sendall(b"\n" + wire.encode("exit", dataclasses.asdict(outcome)))
            if goes_on:
                _wait_for_async_tasks(channel, exits)
        finally:
            async_tasks.kill_with_the_rest()
            scratch.remove(folder)


def _conclude(job: Job, outcome: Exit | None, folder: Path) -> Exit:
    if outcome is None:
        outcome, status = Exit(wire.NOT_RUN, "The run was cancelled"), "canceled"
    else:
        outcome = _explain(outcome, (job.directory, folder))
        status = "failed" if outcome.code else "successful"
    api_access.return_discovery(job.api, folder)
    layout.finish(job, outcome.code, status)
    return outcome


def _wait_for_async_tasks(channel: socket.socket, exits: processes.ChildExits) -> None:
    """Return once they have ended, each within its own limit, or the channel has."""
    async_tasks.drop_old_results()
    while async_tasks.are_running():
        if channel.fileno() in select.select([channel.fileno(), exits.fileno()], [], [])[0]:
            return
        exits.reap()


def _supervise(
    channel: socket.socket, exits: processes.ChildExits, record: Callable[[], Exit]
) -> Exit | None:
    """Wait for the recorder's report, its death, or (giving None) the end of the channel."""
    reports, report = os.pipe()

    def record_and_report() -> None:
        exits.close()
        os.write(report, wire.encode("exit", dataclasses.asdict(record())))

    try:
        pid = processes.fork(record_and_report)
    except OSError as error:
        return Exit(wire.NOT_RUN, f"No process could be started for the run: {error.strerror}")
    while True:
        ready, _, _ = select.select([reports, channel.fileno(), exits.fileno()], [], [])
        if reports in ready:
            return Exit(**wire.decode(os.read(reports, 2**16))[1])
        if channel.fileno() in ready:
            return None
        code = exits.reap().get(pid, 0)
        if code > 0:
            return Exit(
                wire.NOT_RUN, "Recording Ansible's output failed; the runner's log says why"
            )
        if code < 0:
            return Exit(code)


def _record(job: Job, run: Run, channel: socket.socket, folder: Path, task_umask: int) -> Exit:
    processes.volunteer_for_oom_killer()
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
    return f"No space left on the device that holds {place}"
