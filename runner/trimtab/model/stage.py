"""How far an object has come. A change of stage, or a new address, is progress.

Everything else in a status (timestamps, heartbeats, counters, wording) is not.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ansible_collections.trimtab.k8s.plugins.module_utils._readiness.verdicts import readiness
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.objects import dig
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


_ADDRESS_KEYS = ("ip", "hostname", "host", "value", "address", "url")


def stage_of(obj: Object) -> Stage:
    """`obj` needs its apiVersion and kind."""
    verdict = readiness(obj)
    # An Ingress is ready by its address alone, and that is news already.
    return Stage(verdict.ready and obj["kind"] != "Ingress", verdict.ending)


def addresses_of(obj: Mapping[str, Any]) -> tuple[str, ...]:
    """Where an object can be reached. A pod's IP is left out: it comes on the way to ready."""
    status = objects.status(obj)
    places = [dig(status, "loadBalancer", "ingress")]
    places += map(status.get, ("ingress", "addresses", "address", "url"))
    return tuple(sorted({address for place in places for address in _addresses(place)}))


def _addresses(place: Any) -> Iterator[str]:
    for entry in place if isinstance(place, list) else [place]:
        for value in map(entry.get, _ADDRESS_KEYS) if isinstance(entry, dict) else [entry]:
            if value and isinstance(value, str):
                yield value
