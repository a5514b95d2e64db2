"""Other resources' objects that a run has met, until it turns out whether the run keeps them."""

from dataclasses import dataclass

from trimtab.kube.discovery import Resource
from trimtab.model.objects import Key, Object, annotations
from trimtab.run.proxy.results import REQUESTS_OF

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


@dataclass
class Loan:
    resource: Resource
    key: Key
    latest: Object
    requests: int = 0


class Borrowed:
    def __init__(self) -> None:
        self.results_are_hidden = False
        self._loans: dict[Key, Loan] = {}
        self._kept: set[tuple[str, str, str]] = set()

    def note(self, resource: Resource, key: Key, obj: Object) -> None:
        loan = self._loans.setdefault(key, Loan(resource, key, obj))
        loan.latest, loan.requests = obj, loan.requests + 1

    def keep(self, kind: str, namespace: str, name: str) -> None:
        self._kept.add((kind, namespace, name))

    def take_kept(self) -> list[Loan]:
        return [self._loans.pop(key) for key in list(filter(self._is_kept, self._loans))]

    def _is_kept(self, key: Key) -> bool:
        if (key.gvk.kind, key.namespace, key.name) in self._kept:
            return True
        # Under no_log only the pattern of requests is left to go by.
        loan = self._loans[key]
        applied = _LAST_APPLIED in annotations(loan.latest)
        return self.results_are_hidden and applied and loan.requests >= REQUESTS_OF["apply"]
