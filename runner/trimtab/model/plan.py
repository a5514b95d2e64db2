"""What a plan's run is asked, and what it finds that the real run would do."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from trimtab.model.objects import Key, Object
from trimtab.model.reach import LOOKS_ONLY, Refusal, Sort

Action = Literal["create", "update", "delete", "replace", "transient"]
"""A transient workload ends as it began, but pods have started or stopped on the way."""

# They would post to whichever operator runs on this machine.
_METRICS = ("operator_sdk.util.osdk_metric", "trimtab.k8s.metric")


class Terms(NamedTuple):
    """With these in its order, a run writes nothing."""

    max_wait: float
    allowed: tuple[str, ...] = ()
    """Tasks and plugins that are run though they reach outside the API."""

    @property
    def environment(self) -> dict[str, str]:
        refusal = Refusal(frozenset(Sort) - LOOKS_ONLY, self.allowed, _METRICS)
        return {**refusal.environment, "TRIMTAB_PLAN": "1"}


class Restart(NamedTuple):
    happens: bool
    reason: str


@dataclass(frozen=True)
class Change:
    """All of it is masked."""

    action: Action
    key: Key
    before: Object | None
    after: Object | None
    patch: list[dict[str, Any]]
    restart: Restart | None = None
    """Set if the pods of a workload would be out of date."""
    unchecked: str = ""
    """Why the API server could not check the object, nor fill in its defaults."""


class Gap(NamedTuple):
    """One reason why a plan is incomplete."""

    message: str
    task: str = ""


@dataclass(frozen=True)
class Forecast:
    changes: tuple[Change, ...] = ()
    gaps: tuple[Gap, ...] = ()
    notes: tuple[str, ...] = ()
