# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A task's waiting: its options, one deadline for all its waits, and what stayed unverified."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .._module import Task
from .._rules.objects import Object, Ref
from .verdicts import Readiness
from .wait import GRACE_SECONDS, Deadline, wait_until_gone, wait_until_ready


def waiting_options() -> dict[str, Any]:
    """Return the argument spec of the doc fragment `trimtab.k8s.waiting`."""
    return {
        "timeout": {"type": "int", "default": 300},
        "grace": {"type": "int", "default": GRACE_SECONDS},
    }


class Waiter:
    """Build it before the first write: that checks the options, and starts the timeout.

    In check mode nothing was written, so it does not wait.
    """

    def __init__(self, task: Task) -> None:
        self._task = task
        self.deadline = Deadline(task.params["timeout"])
        self.unverified: list[Object] = task.reported.setdefault("unverified", [])

    def until_ready(
        self, refs: Sequence[Ref], also: Callable[[Object], Readiness] | None = None
    ) -> None:
        """Raise RolloutError unless each object becomes ready, or is added to `unverified`."""
        if not self._task.check_mode:
            client, grace = self._task.client, self._task.params["grace"]
            wait_until_ready(client, refs, timeout=self.deadline, grace=grace, also=also)

    def until_gone(self, objects: Sequence[Object]) -> None:
        if not self._task.check_mode:
            wait_until_gone(self._task.client, objects, timeout=self.deadline)
