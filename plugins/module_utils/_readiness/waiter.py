# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A task's waiting: its options, one deadline for all its waits, and what stayed unverified."""

from __future__ import annotations

import os
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from .._rules.errors import ApiError, InputError
from .._rules.objects import Object, Ref
from .._task.task import Task
from . import evidence
from .expectations import Expectation
from .judge import Judge
from .state import Readiness
from .verdicts import Rule
from .wait import GRACE_SECONDS, Deadline, wait_until_gone, wait_until_ready

_MOST_NAMED = 5
_DISCOVERY_SECONDS = 30


def waiting_options() -> dict[str, Any]:
    """Return the argument spec of the doc fragment `trimtab.k8s.waiting`."""
    return {
        "timeout": {"type": "int", "default": 300},
        "grace": {"type": "int", "default": GRACE_SECONDS},
    }


def is_dry(task: Task) -> bool:
    return task.check_mode or bool(os.environ.get("TRIMTAB_PLAN"))


class Waiter:
    """Build it before the first write: that checks the options, and starts the timeout.

    In check mode and under `trimtab plan` nothing was written, so it does not wait.
    """

    def __init__(self, task: Task, examine: evidence.Examination = evidence.examine) -> None:
        self._task, self._examine = task, examine
        self._is_dry = is_dry(task)
        self._expectations = [Expectation.of(each) for each in task.params.get("wait_for") or ()]
        self.deadline = Deadline(task.params["timeout"])
        self.unverified: dict[Ref, Readiness] = {}
        task.reported.setdefault("unverified", [])

    def check_wait_for(self, refs: Collection[Ref]) -> None:
        """Refuse a condition that covers none of the task's objects: it would pass unnoticed."""
        for each in self._expectations:
            if not any(map(each.covers, refs)):
                wanted = " ".join(filter(None, (each.api_version, each.kind, each.name)))
                kinds = ", ".join(sorted({ref.kind for ref in refs})) or "none"
                raise InputError(f"wait_for: no object matches {wanted}. The task has: {kinds}")

    def until_ready(self, refs: Sequence[Ref], also: Rule | None = None) -> None:
        """Raise RolloutError unless each object becomes ready, or is listed as unverified."""
        if not self._is_dry:
            expectations = self._expectations if self._task.params.get("wait") else ()
            self._wait(Judge(self._task.client, expectations, also), refs, self.deadline)

    def until_serving(self, refs: Sequence[Ref]) -> None:
        """The same for objects that the user named. Check mode takes one look at them."""
        judge = Judge(self._task.client, self._expectations, needs_endpoints=True)
        self._wait(judge, refs, Deadline(0) if self._task.check_mode else self.deadline)

    def until_discovered(self, kinds: Collection[tuple[str, str]]) -> None:
        """Discovery lists a kind a moment after its CRD is established.

        It never does if an APIService shadows the group. Whatever needs the kind will say so.
        """
        patience, pause = Deadline(min(_DISCOVERY_SECONDS, self.deadline.left())), 0.02
        for kind in () if self._is_dry else kinds:
            with suppress(ApiError):
                while not self._task.client.serves(*kind) and not patience.passed():
                    time.sleep(pause)
                    pause = min(2 * pause, 1)

    def until_gone(self, objects: Sequence[Object]) -> None:
        if not self._is_dry:
            wait_until_gone(self._task.client, objects, self.deadline)

    def _wait(self, judge: Judge, refs: Sequence[Ref], deadline: Deadline) -> None:
        known, grace = set(self.unverified), self._task.params["grace"]
        try:
            wait_until_ready(judge, refs, deadline, grace, self.unverified, self._examine)
        finally:
            self._task.reported["unverified"] = [
                {**ref.as_result(), "reason": state.reason, "message": state.message}
                for ref, state in self.unverified.items()
            ]
        new = [ref for ref in self.unverified if ref not in known]
        for ref in new[:_MOST_NAMED]:
            self._task.warn(f"{ref} may not be ready: {self.unverified[ref].message}")
        if len(new) > _MOST_NAMED:
            self._task.warn(f"{len(new) - _MOST_NAMED} more objects are listed in `unverified`.")
