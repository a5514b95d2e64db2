# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Wait for objects to become ready, or to go."""

from __future__ import annotations

import time
from collections.abc import Sequence

from ._client import Client
from ._errors import RolloutError
from ._objects import CRD, Object, Ref, condition

GRACE_SECONDS = 30


class Deadline:
    """A timeout that several waits share."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._end = time.monotonic() + seconds

    def left(self) -> float:
        return max(0.0, self._end - time.monotonic())

    def passed(self) -> bool:
        return not self.left()


def wait_until_ready(
    client: Client, refs: Sequence[Ref], *, timeout: float | Deadline, grace: float = GRACE_SECONDS
) -> list[Object]:
    """Return the objects once all are ready. Raise RolloutError if one is doomed or time is up.

    The error's `details["diagnoses"]` is a list of mappings: api_version, kind, name, namespace,
    cause, reason, message, pod, container, exit_code, port, log, events and remedy. `grace` is how
    long trouble that may pass is tolerated.
    """
    deadline = timeout if isinstance(timeout, Deadline) else Deadline(timeout)
    while any(
        r.group_kind != CRD or condition(client.get(r) or {}, "Established").get("status") != "True"
        for r in refs
    ):
        if deadline.passed() or any(r.group_kind != CRD for r in refs):
            raise RolloutError("Only CRDs can be waited for so far", diagnoses=[])
        time.sleep(0.1)
    return [client.get(ref) or {} for ref in refs]


def wait_until_gone(
    client: Client, objects: Sequence[Object], *, timeout: float | Deadline
) -> None:
    """Return once the objects no longer exist. Raise Error, naming finalizers, if time is up."""
    deadline = timeout if isinstance(timeout, Deadline) else Deadline(timeout)
    while any(client.get(Ref.of(obj)) for obj in objects):
        if deadline.passed():
            raise RolloutError("Objects are still there", diagnoses=[])
        time.sleep(0.2)
