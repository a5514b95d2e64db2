"""The rules of holding a lease. Pure: the caller brings the time.

No rule compares two machines' clocks. A holder counts from before it sends a renewal, and everyone
else from after they see it, so the holder always stops first.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from trimtab.model.objects import Object


@dataclass(frozen=True)
class Timing:
    lease_duration: float
    renew_deadline: float

    @property
    def retry_period(self) -> float:
        return min(2, self.renew_deadline / 4)

    @property
    def request_timeout(self) -> float:
        """Short enough to try another endpoint before the deadline."""
        return self.renew_deadline / 3


@dataclass
class WriteDeadline:
    """One unbroken stretch of the right to write. Once lapsed, it never resumes."""

    until: float

    def is_valid(self, now: float) -> bool:
        return now < self.until

    def extend(self, until: float, now: float) -> None:
        if self.is_valid(now):
            self.until = max(self.until, until)

    def end(self) -> None:
        self.until = float("-inf")


class ObservedLease:
    """What has been seen of someone's lease."""

    def __init__(self) -> None:
        self.spec: Mapping[str, Any] = {}
        self._changed = 0.0

    @property
    def holder(self) -> str:
        return str(self.spec.get("holderIdentity") or "")

    def observe(self, spec: Mapping[str, Any], now: float) -> None:
        if spec != self.spec:
            self.spec, self._changed = spec, now

    def is_vacant(self, now: float) -> bool:
        return not self.holder or now > self._changed + (self.spec.get("leaseDurationSeconds") or 0)


def claimed(spec: Mapping[str, Any], holder: str, seconds: int, now: datetime) -> Object:
    """Return a Lease's spec once `holder` has taken or renewed it, as client-go would write it."""
    stamp = now.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    renewed = {**spec, "holderIdentity": holder, "renewTime": stamp}
    if spec.get("holderIdentity") == holder:
        # Replicas that share a holder's name may differ in their timing.
        return renewed | {"leaseDurationSeconds": max(seconds, spec.get("leaseDurationSeconds", 0))}
    transitions = spec.get("leaseTransitions", -1) + 1
    return renewed | {
        "leaseDurationSeconds": seconds,
        "acquireTime": stamp,
        "leaseTransitions": transitions,
    }


def released(spec: Mapping[str, Any]) -> Object:
    return {**spec, "holderIdentity": "", "leaseDurationSeconds": 1}


def fair_share(shards: int, members: Collection[str], member: str) -> int:
    """Return how many shards a member should hold. The shares add up, and differ by at most 1."""
    whole, rest = divmod(shards, len(members))
    return whole + (sorted(members).index(member) < rest)
