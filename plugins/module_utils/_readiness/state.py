# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What can be said of an object: it is ready, it is not, or there is no telling."""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import Enum
from typing import Literal


class Patience(Enum):
    """How long a state may last before waiting is pointless, in grace periods."""

    NONE = 0.0
    SHORT = 0.2
    NORMAL = 1.0
    LONG = 4.0
    ENDLESS = math.inf

    def is_spent(self, elapsed: float, grace: float) -> bool:
        return self is not Patience.ENDLESS and elapsed >= self.value * grace


Ending = Literal["", "finished", "failed"]


@dataclass(frozen=True)
class Readiness:
    ready: bool
    message: str = ""
    reason: str = ""
    patience: Patience = Patience.ENDLESS
    ending: Ending = ""
    unverified: bool = False
    """There is no telling. When patience is spent the object passes, yet it is not ready."""

    @property
    def passes(self) -> bool:
        return self.ready or self.unverified


def waiting(message: str, reason: str = "") -> Readiness:
    return Readiness(False, message, reason)


def failed(message: str, reason: str, patience: Patience = Patience.NORMAL) -> Readiness:
    return Readiness(False, message, reason, patience, "failed")


def unverified(message: str, reason: str, patience: Patience = Patience.NONE) -> Readiness:
    return Readiness(False, message, reason, patience, unverified=True)


READY = Readiness(True)
FINISHED = Readiness(True, ending="finished")
NO_STATUS = unverified("no controller has reported its status", "NoStatus", Patience.NORMAL)
