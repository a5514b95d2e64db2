"""Tells a job's `async` tasks from its stray processes, and looks after their results.

Ansible runs such a task under its `async_wrapper`, a daemon that enforces the task's time limit and
writes the file that `async_status` reads. The keeper adopts it like any other orphan.
"""

import contextlib
import itertools
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from trimtab.engine.jobs import processes

_FOLDER_VARIABLE = "ANSIBLE_ASYNC_DIR"
"""Ansible sets it for the wrapper, and so for all that the task starts."""
_RESULT_SECONDS = 24 * 3600
_KILLED = {
    "failed": True,
    "msg": "The task was killed: its run was cancelled, or the runner stopped or lost its Lease",
}


def results_folder() -> Path:
    """One for all jobs, since a later run may ask for a result."""
    return Path(tempfile.gettempdir(), "async")


def are_running() -> bool:
    return any(not _is_over(pid) for pid in processes.children() if _job_id(pid))


def kill_all_else(spare: Callable[[int], bool]) -> None:
    """Kill the descendants that are no part of an `async` task that is still running."""
    if are_running():
        processes.kill_descendants(lambda pid: spare(pid) or bool(_job_id(pid) or _folder_of(pid)))
    else:
        processes.kill_descendants(spare)


def kill_with_the_rest(spare: Callable[[int], bool] = lambda pid: False) -> None:
    """Kill descendants, and say so in the tasks' results, or they would seem to run for ever."""
    doomed = itertools.filterfalse(spare, processes.children())
    results = [result for pid in doomed for result in _results_of(pid)]
    processes.kill_descendants(spare)
    for result in filter(_is_unfinished, results):
        with contextlib.suppress(OSError):
            result.write_text(json.dumps(_KILLED))


def drop_old_results() -> None:
    """Ansible keeps the result of a task that it did not poll until a role removes it."""
    for result in results_folder().glob("*"):
        with contextlib.suppress(OSError):
            age = time.time() - result.stat().st_mtime
            if age > _RESULT_SECONDS and not _is_unfinished(result):
                result.unlink()


def _is_over(wrapper: int) -> bool:
    """A wrapper sleeps on for some seconds after its task, which it has yet to reap."""
    try:
        states = {child.status() for child in psutil.Process(wrapper).children()}
    except psutil.Error:
        return False
    return states == {psutil.STATUS_ZOMBIE} and not any(map(_is_unfinished, _results_of(wrapper)))


def _results_of(pid: int) -> list[Path]:
    job = _job_id(pid)
    return list((_folder_of(pid) or results_folder()).glob(f"{job}.*")) if job else []


def _is_unfinished(result: Path) -> bool:
    with contextlib.suppress(OSError, ValueError):
        return "started" in json.loads(result.read_bytes())  # as `async_status` tells
    return False


def _job_id(pid: int) -> str | None:
    """Read it from a wrapper's command: Python, its options, the script, and then the id."""
    with contextlib.suppress(psutil.Error):
        command = psutil.Process(pid).cmdline()
        for script, job in itertools.pairwise(command):
            if Path(script).stem.endswith("async_wrapper") and job.lstrip("j").isdecimal():
                return job
    return None


def _folder_of(pid: int) -> Path | None:
    with contextlib.suppress(psutil.Error, KeyError, RuntimeError):
        return Path(psutil.Process(pid).environ()[_FOLDER_VARIABLE]).expanduser()
    return None
