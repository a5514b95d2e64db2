"""Runs the operator inside another program."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any

from trimtab.config.settings import Settings
from trimtab.controller.operator import Operator
from trimtab.controller.reconcile.observer import Observer, Run
from trimtab.run.messages import Report
from trimtab.run.verdict import Verdict

VerdictHandler = Callable[[Mapping[str, Any], Verdict], None]


async def run_operator(
    settings: Settings,
    *,
    stop: asyncio.Event | None = None,
    on_verdict: VerdictHandler | None = None,
) -> None:
    """Reconcile until `stop` is set, which lets runs drain, or until cancelled, which kills them.

    `on_verdict` gets each resource as its run read it, with the verdict. It must not block.
    No signal handler is installed, and logging is left as the program has configured it.
    """
    observers = [_Verdicts(on_verdict)] if on_verdict else []
    await Operator(settings, observers).serve(stop or asyncio.Event())


class _Verdicts(Observer):
    def __init__(self, handler: VerdictHandler) -> None:
        self._handler = handler

    def finished(self, run: Run, report: Report) -> None:
        self._handler(run.resource, report.verdict)
