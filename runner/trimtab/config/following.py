"""Which dependents a watch follows. The controller and a run's proxy must agree on that."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from trimtab.config.watch import Watch
from trimtab.model.objects import CONFIG_MAP, GVK, SECRET, Key
from trimtab.model.ownership import claims_on


def follows(watch: Watch, owner: Key, dependent: Key) -> bool:
    """Say whether `owner` is to be run when this dependent of its changes."""
    if not watch.watch_dependent_resources or dependent.gvk in watch.blacklist:
        return False
    # Events expire by themselves, and that is no drift.
    if dependent.gvk.kind == "Event" and dependent.gvk.group in ("", "events.k8s.io"):
        return False
    return bool(dependent.namespace) or not owner.namespace or watch.watch_cluster_scoped_resources


def follows_reads(watch: Watch, gvk: GVK) -> bool:
    """Say whether a resource is to be run when an object of this kind that it read changes."""
    return watch.watch_read_resources and gvk in {SECRET, CONFIG_MAP} - watch.blacklist


def possible_owners(watches: Sequence[Watch], key: Key, obj: Mapping[str, Any]) -> Iterator[Key]:
    """Yield the resources that `obj` may belong to. Not all of them need exist."""
    for claim in claims_on(obj):
        for watch in watches:
            if watch.gvk.group_kind == claim.group_kind:
                # A reference does not say whether its owner is namespaced.
                namespaces = {claim.namespace} if claim.annotated else {claim.namespace, ""}
                owners = (Key(watch.gvk, namespace, claim.name) for namespace in namespaces)
                yield from (owner for owner in owners if follows(watch, owner, key))
