# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""One run at a time changes a set. The lock is an annotation on its record, so it needs no rights.

Its holder rewrites it every few seconds. A run that was killed leaves it behind, and the next one
takes it after watching it stand still, so no two clocks are compared.
"""

from __future__ import annotations

import itertools
import secrets
import threading
import time
from contextlib import suppress

from .._kube.client import JSON_PATCH, Client
from .._readiness.wait import Deadline
from .._rules.errors import ApiError, Error
from .._rules.objects import Object, Ref, dig

LOCK = "trimtab/lock"
ABANDONED_SECONDS = 15.0

_RENEWALS = 8  # within that time
_POINTER = "/metadata/annotations/" + LOCK.replace("/", "~1")


class OvertakenError(Error):
    """Another run changed the set after this one had read it, and before it wrote anything."""


def when_unlocked(client: Client, ref: Ref, deadline: Deadline) -> Object | None:
    """Return a record once no living run holds it."""
    seen, since, is_alive = None, 0.0, False
    while True:
        record = client.get(ref)
        if not (lock := dig(record, "metadata", "annotations", LOCK)):
            return record
        if lock != seen:
            seen, since, is_alive = lock, time.monotonic(), seen is not None
        elif time.monotonic() - since > ABANDONED_SECONDS:
            return record
        if is_alive and deadline.passed():
            raise Error(f"Another run is changing the set of {ref}. Run again when it has ended")
        time.sleep(0.25)


class Lock:
    """Write `value` into the record, and then call `start`."""

    def __init__(self, client: Client, ref: Ref) -> None:
        self._client, self._ref = client, ref
        holder = secrets.token_hex(8)
        self._values = (f"{holder}-{count}" for count in itertools.count())
        self._holder = holder
        self.value = next(self._values)
        self._renewed = time.monotonic()
        self._turn = threading.Lock()
        self._stopped = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._keep_alive, daemon=True).start()

    def check(self) -> None:
        """Raise unless the lock is certain to be ours for a few seconds more."""
        if time.monotonic() - self._renewed > ABANDONED_SECONDS / 2 and not self._renew():
            raise Error(f"Another run took over the set of {self._ref}, so this one stopped")

    def release(self) -> None:
        with self._turn, suppress(Error):  # Then it is abandoned.
            self._stopped.set()
            self._change({"op": "remove", "path": _POINTER})

    def _keep_alive(self) -> None:
        while not self._stopped.wait(ABANDONED_SECONDS / _RENEWALS):
            with suppress(Error):
                self._renew()

    def _renew(self) -> bool:
        with self._turn:
            began, value = time.monotonic(), next(self._values)
            if self._stopped.is_set():
                return False
            if is_ours := self._change({"op": "replace", "path": _POINTER, "value": value}):
                self._renewed = began
            return is_ours

    def _change(self, operation: Object) -> bool:
        # It is read first, since the answer to the last renewal may have been lost.
        if not (record := self._client.get(self._ref)):
            return True  # It went with its namespace.
        current = str(dig(record, "metadata", "annotations", LOCK))
        if not current.startswith(self._holder):
            return False
        patch = [{"op": "test", "path": _POINTER, "value": current}, operation]
        try:
            self._client.patch(self._ref, patch, content_type=JSON_PATCH)
        except ApiError as error:
            if error.status != 422:
                raise
            return False
        return True
