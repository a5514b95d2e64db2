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

Run = Callable[[recorder.Recording], Exit]

_NEARLY_FULL_BYTES = 2**20
_CANCELLED = Exit(wire.NOT_RUN, "The run was cancelled", cancelled=True)


def keep(
    channel: socket.socket,
    run: Run,
    folder: Path,
    companion_main: companion.Main | None,
    for_companion: list[int],
) -> None:
    """Take a job and see it through. `folder` is its temporary folder."""
    processes.adopt_orphans()
    os.setsid()
    task_umask = os.umask(0o077)
    try:
        with contextlib.suppress(ConnectionError):  # the runner is gone, and so is the job
            channel.sendall(wire.encode("keeper", os.getpid()))
            try:
                client = (
                    companion.Accompanied(channel, companion_main, for_companion)
                    if companion_main and for_companion
                    else companion.Client(channel)
                )
            except OSError as error:
                channel.sendall(wire.encode("exit", dataclasses.asdict(_not_started(error))))
                return
            _see_through(client, run, folder, task_umask)
    finally:
        async_tasks.kill_with_the_rest()
        scratch.remove(folder)


def _see_through(client: companion.Client, run: Run, folder: Path, task_umask: int) -> None:
    if not (job := client.job()):
        client.tell(_CANCELLED)
        return
    exits = processes.ChildExits()
    outcome = _supervise(client, exits, lambda: _record(job, run, client.peer, folder, task_umask))
    if outcome is None:
        async_tasks.kill_with_the_rest(spare=client.is_companion)
    else:
        async_tasks.kill_all_else(spare=client.is_companion)
    goes_on = async_tasks.are_running()
    outcome = dataclasses.replace(_conclude(job, outcome, folder), goes_on=goes_on)
    if not goes_on:
        processes.kill_descendants(spare=client.is_companion)
        scratch.remove(folder)
    client.tell(outcome)
    if goes_on:
        async_tasks.drop_old_results()
        while async_tasks.are_running() and client.wait([exits.fileno()]):
            exits.reap()


def _conclude(job: Job, outcome: Exit | None, folder: Path) -> Exit:
    if outcome is None:
        outcome, status = _CANCELLED, "canceled"
    else:
        outcome = _explain(outcome, (job.directory, folder))
        status = "failed" if outcome.code else "successful"
    api_access.return_discovery(job.api, folder)
    layout.finish(job, outcome.code, status)
    return outcome


def _supervise(
    client: companion.Client, exits: processes.ChildExits, record: Callable[[], Exit]
) -> Exit | None:
    """Wait for the recorder's report, its death, or (giving None) a cancellation."""
    reports, report = os.pipe()

    def record_and_report() -> None:
        exits.close()
        client.keep_only_peer()
        os.write(report, wire.encode("exit", dataclasses.asdict(record())))

    try:
        pid = processes.fork(record_and_report)
    except OSError as error:
        return _not_started(error)
    while ready := client.wait([reports, exits.fileno()], heed_peer=True):
        if reports in ready:
            return Exit(**wire.decode(os.read(reports, 2**16))[1])
        code = exits.reap().get(pid, 0)
        if code > 0:
            return Exit(
                wire.NOT_RUN, "Recording Ansible's output failed; the runner's log says why"
            )
        if code < 0:
            return Exit(code)
    return None


def _not_started(error: OSError) -> Exit:
    return Exit(wire.NOT_RUN, f"No process could be started for the run: {error.strerror}")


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
    return f"{DISK_FULL} {place}"
