"""Objects that a run has read, and may be keeping without any write.

`k8s` with `apply: true`, `kubectl apply` and our own modules write nothing to an object that is
already right, and little to one that is not. The proxy cannot tell that from a look or a touch, so
the tasks' results have to tell.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ansible_collections.trimtab.k8s.plugins.module_utils._objects import dig
from trimtab.kube.discovery import Resource
from trimtab.model.objects import Key, Object, annotations

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_REQUESTS_OF_AN_APPLY = 3  # kubernetes.core reads twice, and then patches or reads again


@dataclass
class Loan:
    resource: Resource
    key: Key
    latest: Object
    requests: int = 0


class Borrowed:
    def __init__(self) -> None:
        self.terminating: set[str] = set()
        """The UIDs of objects that an apply found on their way out."""
        self._loans: dict[Key, Loan] = {}
        self._kept: set[tuple[str, str, str]] = set()
        self._results_are_hidden = False

    def note(self, resource: Resource, key: Key, obj: Object) -> None:
        loan = self._loans.setdefault(key, Loan(resource, key, obj))
        loan.latest, loan.requests = obj, loan.requests + 1

    def keep(self, key: Key) -> None:
        self._kept.add(_name_of(key))

    def observe(self, event: Mapping[str, Any]) -> None:
        if event.get("event") not in ("runner_on_ok", "runner_item_on_ok"):
            return
        action = str(dig(event, "event_data", "task_action")).rpartition(".")[2]
        result = dig(event, "event_data", "res", default={})
        if action == "k8s":
            self._results_are_hidden |= "censored" in result
            for each in dig(result, "result", "results", default=[result]):
                if dig(each, "method") == "apply":
                    metadata = dig(each, "result", "metadata")
                    self._keep_named(dig(each, "result", "kind"), metadata)
                    if dig(metadata, "deletionTimestamp"):
                        self.terminating.add(str(dig(metadata, "uid")))
        elif isinstance(listed := dig(result, "objects"), list):
            for each in listed:
                if dig(each, "action") == "unchanged":
                    self._keep_named(dig(each, "kind"), each)

    def take_kept(self) -> list[Loan]:
        return [self._loans.pop(key) for key in list(filter(self._is_kept, self._loans))]

    def _is_kept(self, key: Key) -> bool:
        loan = self._loans[key]
        # Under no_log only the pattern of requests is left to go by.
        applied = loan.requests >= _REQUESTS_OF_AN_APPLY and _LAST_APPLIED in annotations(
            loan.latest
        )
        return _name_of(key) in self._kept or (self._results_are_hidden and applied)

    def _keep_named(self, kind: Any, place: Any) -> None:
        namespace, name = dig(place, "namespace", default=""), dig(place, "name")
        self._kept.add((str(kind), str(namespace), str(name)))


def _name_of(key: Key) -> tuple[str, str, str]:
    return key.gvk.kind, key.namespace, key.name
