"""The rights that the runner itself needs under given settings, used yet or not.

A short recording sees no failure's Event, no handover and no scrape. Yet each will come.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from trimtab.config.settings import Settings
from trimtab.config.watch import Watch
from trimtab.model.rights import Permission, Scope, Sort, Use

_LEASES = Permission("", "coordination.k8s.io", "leases")
_TOKEN_REVIEWS = Permission("", "authentication.k8s.io", "tokenreviews")
_ACCESS_REVIEWS = Permission("", "authorization.k8s.io", "subjectaccessreviews")


class OnKind(NamedTuple):
    subresource: str
    verbs: str
    purpose: str


OF_DEPENDENTS = OnKind("", "list watch", "to watch what runs make or read")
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


def of_replica(settings: Settings, watches: Sequence[Watch]) -> Iterator[Use]:
    def uses(subject: Permission, verbs: str, purpose: str, scope: Scope) -> Iterator[Use]:
        for verb in verbs.split():
            yield Use(subject._replace(verb=verb), Sort.RUNNER, purpose, scope)

    yield from uses(Permission("", "", "events"), "create patch", "for Events", Scope.RESOURCE)
    if settings.shards:
        yield from uses(_LEASES, "get list create update delete", "for --shards", Scope.OWN)
    elif settings.leader_elect:
        yield from uses(_LEASES, "get create update", "to lead", Scope.OWN)
    if settings.relay and settings.relay_bind_address != "0":
        yield from uses(_LEASES, "list create patch delete", "for the relay", Scope.OWN)
    for review in (_TOKEN_REVIEWS, _ACCESS_REVIEWS) if settings.metrics_require_rbac else ():
        yield from uses(review, "create", "for --metrics-require-rbac", Scope.CLUSTER)
