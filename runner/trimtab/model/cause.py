"""Why a resource is run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple, Self

from trimtab.model.objects import Key, uid

_FIELDS_SHOWN = 5


class Reason(StrEnum):
    CREATED = "created"
    EDITED = "edited"
    DELETING = "deleting"
    REQUESTED = "requested"
    """Somebody has asked for a run, as `trimtab reconcile` does."""
    PAUSED = "paused"
    RESUMED = "resumed"
    DEPENDENT_CHANGED = "dependent changed"
    DEPENDENT_DELETED = "dependent deleted"
    DEPENDENT_PROGRESSED = "dependent progressed"
    """It became ready, stopped being ready, finished, failed or gained an address."""
    INPUT_CHANGED = "input changed"
    """A Secret or ConfigMap that the role read was created, changed or deleted."""
    OWNER_OUTDATED = "owner reference outdated"
    """A dependent names the resource in another version of its kind."""
    RETRY = "retry"
    REQUEUE = "requeue_after"
    CATCH_UP = "catch-up"
    """Found at start-up with a change that no run has finished."""
    START_UP = "start-up"
    PERIOD = "period"


EDITS = (Reason.CREATED, Reason.EDITED, Reason.DELETING, Reason.REQUESTED)
SWITCHES = (Reason.PAUSED, Reason.RESUMED)
LOOKS = (*SWITCHES, Reason.OWNER_OUTDATED)
"""These call for a look at the resource, and for no play."""


class Version(NamedTuple):
    uid: str
    resource_version: str | None
    """None for the object's deletion."""

    @classmethod
    def of(cls, obj: Mapping[str, Any], *, deleted: bool = False) -> Self:
        return cls(uid(obj), None if deleted else obj["metadata"].get("resourceVersion"))


@dataclass(frozen=True, slots=True)
class Cause:
    reason: Reason
    subject: Key | None = None
    """The object that changed."""
    fields: tuple[str, ...] = ()
    """Paths such as `spec.replicas`, or the progress made. Never values, which may be secret."""
    manager: str = ""
    """Who made the change, as far as `managedFields` tells."""
    contested: bool = False
    """The resource's own last run led to this change."""
    spec: tuple[str, int] | None = None
    """The UID and generation, if the change is a new spec of the resource itself."""
    version: Version | None = field(default=None, compare=False)
    """What the subject became, if that is another object than the resource."""
    requested_at: str = ""
    """The resourceVersion in which a request for a run appeared."""

    @property
    def may_be_echo(self) -> bool:
        """Say whether the resource's own runs could be behind this. Others' edits never are."""
        return self.reason not in EDITS or self.contested

    def is_covered_by(self, read: tuple[str, int]) -> bool:
        """Say whether a run that has read this UID and generation has seen the change already."""
        return self.spec is not None and self.spec[0] == read[0] and self.spec[1] <= read[1]

    def __str__(self) -> str:
        text = f"{self.reason}: {self.subject}" if self.subject else str(self.reason)
        if self.fields:
            more = len(self.fields) - _FIELDS_SHOWN
            text += f", {', '.join(self.fields[:_FIELDS_SHOWN])}"
            text += f" and {more} more" if more > 0 else ""
        return f"{text} (by {self.manager})" if self.manager else text
