"""Lets a task that began in the play's process move to a process of its own, at any moment.

The child finishes the task as an ordinary worker would, and the play drops its own half, so nothing
is run twice. The move happens before the task calls any plugin that `known` does not list.
"""

import contextlib
import os
import threading
from collections.abc import Iterator
from typing import Any

from ansible.executor.task_executor import TaskExecutor
from ansible.executor.task_queue_manager import FinalQueue
from ansible.plugins import loader as loaders
from ansible.utils.display import Display
from ansible.utils.multiprocessing import context as multiprocessing_context

from trimtab.engine.patching import CORE, around, require
from trimtab.engine.warm import ordinary_path
from trimtab.engine.warm.accelerators import known


class ForkFinishedIt(BaseException):
    """Unwinds the play's half of a task. Ansible catches only `Exception` on the way."""

    def __init__(self, exit_code: int) -> None:
        self.exit_code = exit_code


class _Thread(threading.local):
    """The thread that reads results must go on being a controller while the other is a worker."""

    worker: Any = None
    finished: ForkFinishedIt | None = None


class _Process:
    results: Any = None
    """The queue to the play, if this whole process is a worker."""


_thread = _Thread()


def install() -> None:
    require(Display(), "_final_q", "_lock")
    # Ansible and ansible-runner ask these two whether they are inside a worker.
    Display._final_q = property(_display_queue, _set_display_queue)
    around(multiprocessing_context, "parent_process")(lambda real: _thread.worker or real())

    around(FinalQueue, "put")(_send)
    around(TaskExecutor, "_get_connection")(_check_keywords)
    for kind in known.PLUGINS:
        around(getattr(loaders, f"{kind}_loader"), "get_with_context")(_plugin_check(kind))
    if CORE < (2, 19):
        from ansible.template.vars import AnsibleJ2Vars

        around(AnsibleJ2Vars, "__getitem__")(_check_variable)


@contextlib.contextmanager
def posing_as(worker: Any) -> Iterator[None]:
    """Have the calling thread count as `worker`. A fork made meanwhile ends with the block."""
    _thread.worker = worker
    try:
        yield
    except BaseException:
        if _Process.results:
            os._exit(1)
        raise
    finally:
        _thread.worker = _thread.finished = None
    if _Process.results:
        os._exit(0)


def is_inline() -> bool:
    return _thread.worker is not None and _Process.results is None


def is_the_play() -> bool:
    return _thread.worker is None and _Process.results is None


def step_aside(reason: str) -> None:
    """Make sure that the rest of the current task, if any, runs in a process of its own."""
    if not is_inline():
        return
    _keep_unwinding()
    ordinary_path.count(reason)
    worker = _thread.worker
    worker.prepare_fork()
    with Display()._lock:  # as Ansible does, so that the child never inherits it locked
        pid = os.fork()
    if pid == 0:
        _Process.results = worker._final_q
        worker.detach()
        return
    # Unwinding runs `finally` clauses that remove the task's files, so it waits for the child.
    _thread.worker = None
    exit_code = worker.wait_for_fork(pid)
    _thread.worker, _thread.finished = worker, ForkFinishedIt(exit_code)
    raise _thread.finished


def _keep_unwinding() -> None:
    """An error in a `finally` clause replaces the exception, and the task would then carry on."""
    if _thread.finished:
        raise _thread.finished


def _send(original: Any, *args: Any) -> Any:
    _keep_unwinding()
    return original(*args)


def _display_queue(_: Display) -> Any:
    return _thread.worker._final_q if _thread.worker else _Process.results


def _set_display_queue(_: Display, queue: Any) -> None:
    if _thread.worker is None:
        _Process.results = queue


def _check_keywords(original: Any, executor: Any, variables: Any, templar: Any, name: str) -> Any:
    if name not in ("local", "ansible.builtin.local"):
        step_aside("connection")  # before it notes its parent process, which must be the play
    if executor._task.async_val:
        step_aside("async")
    if executor._task.timeout:
        step_aside("timeout")  # its alarm may interrupt any line
    return original(executor, variables, templar, name)


def _plugin_check(kind: str) -> Any:
    def check(original: Any, *args: Any, **options: Any) -> Any:
        found = original(*args, **options)
        if is_inline() and found.object is not None and not known.is_known(kind, found.object):
            step_aside(kind)
        return found

    return check


def _check_variable(original: Any, variables: Any, name: str) -> Any:
    if name == "vars":  # the only variable that templates get uncopied, and so can change
        step_aside("vars")
    return original(variables, name)
