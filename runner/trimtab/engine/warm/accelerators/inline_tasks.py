"""Starts each task inside the play's process, in place of forking a worker for it.

Ansible forks so that whatever a task changes is thrown away. Here the worker's own code runs on
copies of what it changes, and sends its results through the usual queue, which copies them too.
That is enough while only known plugins take part, and `late_fork` sees to the rest.
"""

import contextlib
import contextvars
import copy
import io
import os
import signal
import sys
import time
from collections.abc import Iterator
from typing import Any

from ansible.executor.process import worker as worker_module
from ansible.executor.process.worker import WorkerProcess, WorkerQueue
from ansible.playbook.loop_control import LoopControl
from ansible.plugins import strategy as strategy_module
from ansible.utils.display import Display

from trimtab.engine.patching import CORE, around, require
from trimtab.engine.warm import kube_state, ordinary_path, shared_state
from trimtab.engine.warm.accelerators import known, late_fork


class InlineWorker(WorkerProcess):
    """A worker whose task is over by the time that `start` returns."""

    exitcode: int | None = None
    strategy: Any = None
    _task: Any
    _task_vars: dict[str, Any]
    _host: Any
    _play_context: Any

    def __init__(self, *args: Any, **options: Any) -> None:
        worker_module.WorkerQueue = lambda ctx: None
        try:
            super().__init__(*args, **options)
        finally:
            worker_module.WorkerQueue = WorkerQueue

    def is_alive(self) -> bool:
        return False

    def start(self) -> None:
        self._task = _copy_with_parents(self._task)
        self._task_vars = self._task_vars.copy()
        self._host = _copy_fields(self._host)
        self._play_context = _copy_fields(self._play_context)
        self._new_stdin = None
        self._play_state = contextvars.copy_context()
        try:
            with self._borrowing_the_play(), late_fork.posing_as(self), self._task_context():
                self._run()
            self.exitcode = 0
        except late_fork.ForkFinishedIt as finished:
            self.exitcode = finished.exit_code
        except Exception as error:
            Display().error(f"The task's worker failed: {error!r}")
            self.exitcode = 1

    def prepare_fork(self) -> None:
        """Make the queue for answers to prompts, which is costly and which only a fork can use."""
        self.worker_queue = WorkerQueue(ctx=worker_module.multiprocessing_context)

    def wait_for_fork(self, pid: int) -> int:
        # From 2.22 a worker may ask the play to change its inventory, and wait for the answer.
        serve = getattr(self.strategy, "_process_rpc_queue", None)
        while not (ended := os.waitpid(pid, os.WNOHANG if serve else 0))[0]:
            assert serve is not None
            self._play_state.run(serve)
            time.sleep(0.001)
        self._loader._tempfiles = set()
        return os.waitstatus_to_exitcode(ended[1])

    def detach(self) -> None:
        """Take, in a late fork, the steps with which an ordinary worker begins."""
        if CORE < (2, 19):
            sys.stdin = os.fdopen(os.open(os.devnull, os.O_RDONLY))
            return
        worker_module.sys = sys
        self._detach()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)

    @contextlib.contextmanager
    def _borrowing_the_play(self) -> Iterator[None]:
        files = self._loader._FILE_CACHE
        self._loader._FILE_CACHE = files.copy()  # a later task may rewrite what this one reads
        if CORE >= (2, 19):
            worker_module.sys = _SilentStreams
        try:
            # Known plugins change nothing else in the process.
            with shared_state.undone(shared_state.LIBRARIES), kube_state.one_task():
                yield
        finally:
            self._loader._FILE_CACHE = files
            worker_module.sys = sys
            worker_module.current_worker = None

    def _task_context(self) -> Any:
        if CORE < (2, 19):
            return contextlib.nullcontext()
        context = worker_module._task.TaskContext
        if hasattr(context, "create"):
            return context.create(self._task, self._task_vars, self._host.name)
        return context(self._task)


class _SilentStreams:
    """A worker asks `sys.stdout` what its task printed by mistake. Known plugins print nothing."""

    stdout = stderr = io.StringIO()


def install() -> None:
    require(strategy_module, "WorkerProcess")
    require(worker_module, "WorkerQueue", "current_worker", "sys")
    require(WorkerProcess, "_run")
    around(strategy_module.StrategyBase, "_queue_task")(_queue_task)


def _queue_task(original: Any, strategy: Any, *args: Any, **options: Any) -> None:
    if reason := _needs_real_workers(strategy):
        ordinary_path.count(reason)
    InlineWorker.strategy = strategy
    strategy_module.WorkerProcess = WorkerProcess if reason else InlineWorker
    original(strategy, *args, **options)
    if not reason:
        time.sleep(0.0001)  # lets the result be read now, or the play would sleep ten times as long


def _needs_real_workers(strategy: Any) -> str | None:
    if len(strategy._hosts_cache) > 1:
        return "several_hosts"  # their tasks run side by side
    if not known.is_known("strategy", strategy):
        return "strategy"
    return None


def _copy_with_parents(task: Any) -> Any:
    """A worker writes templated values into its task, and into every block around it."""
    top = child = _copy_fields(task)
    while child._parent is not None:
        child._parent = _copy_fields(child._parent)
        child = child._parent
    return top


def _copy_fields(original: Any) -> Any:
    twin = object.__new__(type(original))
    fields = vars(twin)
    fields.update(vars(original))
    for name, value in fields.items():
        if isinstance(value, (dict, list)):
            fields[name] = value.copy() if type(value) in (dict, list) else copy.copy(value)
        elif type(value) is LoopControl:
            fields[name] = _copy_fields(value)
    return twin
