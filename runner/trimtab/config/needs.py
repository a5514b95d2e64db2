"""The rights that the runner itself needs under given settings, used yet or not.

A short recording sees no failure's Event, no handover and no scrape. Yet each will come.
"""

from collections.abc import Iterator
from typing import NamedTuple

from trimtab.config.settings import Settings
from trimtab.config.watch import Watch
from trimtab.model.rights import Permission, Scope

RECEIPTS_KEY = "trimtab-receipts"

_LEASES = Permission("", "coordination.k8s.io", "leases")
_TOKEN_REVIEWS = Permission("", "authentication.k8s.io", "tokenreviews")
_ACCESS_REVIEWS = Permission("", "authorization.k8s.io", "subjectaccessreviews")


class OnKind(NamedTuple):
    subresource: str
    verbs: str
    purpose: str


class OfReplica(NamedTuple):
    subject: Permission
    verbs: str
    purpose: str
    scope: Scope = Scope.OWN
    is_essential: bool = True
    only_for: str = ""
    """A name to which a rule may be narrowed, apart from `create`."""


FOR_EVENTS = OfReplica(Permission("", "", "events"), "create patch", "for Events", Scope.RESOURCE)
OF_DEPENDENTS = OnKind("", "list watch", "to watch what runs make or read")
FOR_THE_RELAY = "for `trimtab logs` and `trimtab why` (or pass --relay=false)"
TO_ANSWER = "to answer `trimtab reconcile`"
TO_UPDATE_OWNERS = "to update owner references"


def of_watch(watch: Watch, *, annotates: bool) -> Iterator[OnKind]:
    yield OnKind("", "get list watch", "to watch its resources")
    if watch.finalizer:
        yield OnKind("", "patch", "to add and remove its finalizer")
    if watch.manage_status:
        yield OnKind("/status", "patch", "to write conditions")
    if annotates:
        yield OnKind("", "patch", TO_ANSWER)


def of_replica(settings: Settings, *, skips: bool) -> Iterator[OfReplica]:
    if settings.shards:
        yield OfReplica(_LEASES, "get list create update delete", "for --shards")
    elif settings.leader_elect:
        yield OfReplica(_LEASES, "get create update", "to lead", only_for=settings.lease_name)
    for review in (_TOKEN_REVIEWS, _ACCESS_REVIEWS) if settings.metrics_require_rbac else ():
        yield OfReplica(review, "create", "for --metrics-require-rbac", Scope.CLUSTER)
    if settings.relay and settings.relay_bind_address != "0":
        yield OfReplica(_LEASES, "list create patch delete", FOR_THE_RELAY, is_essential=False)
    if skips:
        key = Permission("", "", "secrets", RECEIPTS_KEY)  # made by an apply, which names it
        yield OfReplica(_LEASES, "list create delete", "for skipUnchanged", is_essential=False)
        yield OfReplica(key, "get create patch", "for skipUnchanged", is_essential=False)
