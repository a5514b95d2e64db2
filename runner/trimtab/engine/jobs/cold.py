"""The cold engine's run: plain ansible-runner, which is the reference for behaviour."""

import contextlib
import functools
import os
import sys
from collections.abc import Iterator
from typing import Any

import ansible_runner.runner
import pexpect  # type: ignore[import-untyped]

from trimtab.engine.interface import Exit, Job
from trimtab.engine.jobs import extravars, layout, output
from trimtab.engine.jobs.recorder import Recording
from trimtab.model.reach import REPORT_VARIABLE


def run(recording: Recording) -> Exit:
    """Run the job. This changes ansible-runner for the process, which serves no other job."""
    plays: list[Any] = []
    spawn = pexpect.spawn

    def spawn_play(*args: Any, **options: Any) -> Any:
        # ansible-runner drops the signal that killed a play, so keep the process to ask it.
        play = spawn(*args, **options, preexec_fn=lambda: os.umask(recording.task_umask))
        play.maxread = 2**16
        plays.append(play)
        return play

    if hooks := ",".join(_hooks(recording.job)):
        recording.config.command[:0] = [sys.executable, "-P", "-m", "trimtab.engine.hooked", hooks]
    pexpect.spawn = spawn_play
    mark = output.issue_mark(layout.artifacts_of(recording.job))
    ansible_runner.runner.OutputEventFilter = functools.partial(output.EventParser, mark)
    runner = ansible_runner.Runner(recording.config, event_handler=recording.forward)
    with contextlib.suppress(pexpect.TIMEOUT):  # the play is over, but a child holds its terminal
        runner.run()
    if not plays:
        return Exit(127, f"{recording.config.command[0]} cannot be run; install ansible-core")
    play = plays[0]
    return Exit(-play.signalstatus if play.signalstatus else play.exitstatus)


def _hooks(job: Job) -> Iterator[str]:
    if REPORT_VARIABLE in job.environment:
        yield "trimtab.engine.reach.hooks"
    if extravars.need_guard(job.variables):
        yield "trimtab.engine.names.guard"
