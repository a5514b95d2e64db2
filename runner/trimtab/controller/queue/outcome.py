"""How a reconcile ends, as far as the queue cares."""

from dataclasses import dataclass, field

from trimtab.controller.queue.loops import Effect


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


@dataclass(frozen=True)
class Unplayed:
    """It is paused, or only needed a look. Its causes and its timer stay for the next play."""


Outcome = Done | Again | Retry | Unplayed


@dataclass
class Result:
    """All that a reconcile tells the queue, when it hands its ticket back."""

    outcome: Outcome
    read: tuple[str, int] | None = None
    """The UID and generation. A run reads afresh, so it may be ahead of the events that follow."""
    effect: Effect = field(default_factory=Effect)
    version: str = ""
    """The resourceVersion that was read. No request up to it needs a further run."""
