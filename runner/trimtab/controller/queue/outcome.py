"""How a reconcile ends, as far as the queue cares."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Done:
    """Wait for a change, or for `period` seconds if that is not 0."""

    period: float = 0


@dataclass(frozen=True)
class Again:
    """The role asked to be run again."""

    delay: float


@dataclass(frozen=True)
class Retry:
    """It failed. Try again after a back-off."""


Outcome = Done | Again | Retry
