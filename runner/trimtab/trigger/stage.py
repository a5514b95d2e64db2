"""How far an object has come. A change of stage, or a new address, is progress.

Everything else in a status (timestamps, heartbeats, counters, wording) is not.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ansible_collections.trimtab.k8s.plugins.module_utils._readiness.verdicts import (
    Patience,
    has_own_rule,
    is_observed,
    readiness,
)
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.objects import condition, dig
from trimtab.model import objects
from trimtab.model.objects import Object


class Stage(NamedTuple):
    ready: bool
    ending: str = ""
    """`finished` or `failed`, once it has."""

    def news_since(self, before: "Stage") -> str:
        if self == before:
            return ""
        if self.ending and self.ending != before.ending:
            return self.ending
        return "ready" if self.ready else "not ready"


# What custom resources say, in a condition's type, a phase or a flag.
_FAILED = re.compile(".*(failed|failure|error|errored)|stalled|aborted|cancell?ed")
_FINISHED = {"complete", "completed", "succeeded", "success", "finished", "done"}
_READY = {
    "ready",
    "available",
    "successful",
    "healthy",
    "programmed",
    "bound",
    "active",
    "deployed",
}
_PART_IS_READY = re.compile("(?<!not)(?<!un)(ready|available|healthy)$")
_ADDRESS_KEYS = ("ip", "hostname", "host", "value", "address", "url")


def stage_of(obj: Object) -> Stage:
    """`obj` needs its apiVersion and kind."""
    if not is_observed(obj):
        return Stage(ready=False)
    verdict, claimed = readiness(obj), set(_claims(obj))
    # Of a kind without a rule, silence passes as ready. Here its first good news must show.
    ready = verdict.ready and (has_own_rule(obj) or bool(claimed & _READY))
    failed = not has_own_rule(obj) and any(map(_FAILED.fullmatch, claimed))
    if failed or verdict.patience is Patience.NONE:
        return Stage(ready, "failed")
    return Stage(ready, "finished" if claimed & _FINISHED else "")


def addresses_of(obj: Mapping[str, Any]) -> tuple[str, ...]:
    """Where an object can be reached. A pod's IP is left out: it comes on the way to ready."""
    status = objects.status(obj)
    places = [dig(status, "loadBalancer", "ingress")]
    places += map(status.get, ("ingress", "addresses", "address", "url"))
    return tuple(sorted({address for place in places for address in _addresses(place)}))


def _claims(obj: Object) -> Iterator[str]:
    """Yield, in lower case, each word that the status says is true of the object."""
    status = objects.status(obj)
    conditions = status.get("conditions")
    said = {
        str(dig(each, "type")).lower(): str(dig(each, "status")) == "True"
        for each in (conditions if isinstance(conditions, list) else ())
    }
    yield from filter(said.get, said)
    parts = [true for type_, true in said.items() if _PART_IS_READY.search(type_)]
    if parts and all(parts):
        yield "ready"
    if condition(obj, "Succeeded").get("status") == "False":  # Tekton's and Knative's way
        yield "failed"
    if condition(obj, "Running").get("reason") == "Successful":  # an older ansible-operator's
        yield "ready"
    yield str(dig(status, "health", "status", default=status.get("health"))).lower()
    for key, value in status.items():
        if value is True:
            yield key.lower().removeprefix("is").removesuffix("touse")
        elif key in ("phase", "state", "status") and isinstance(value, str):
            yield "ready" if value.lower() == "running" else value.lower()
    wanted, ready = dig(obj, "spec", "replicas"), status.get("readyReplicas")
    if isinstance(wanted, int) and isinstance(ready, int) and ready >= wanted:
        yield "ready"


def _addresses(place: Any) -> Iterator[str]:
    for entry in place if isinstance(place, list) else [place]:
        for value in map(entry.get, _ADDRESS_KEYS) if isinstance(entry, dict) else [entry]:
            if value and isinstance(value, str):
                yield value
