"""Which changes to a resource, to its dependents and to its inputs call for a run."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from trimtab.config.watch import Watch
from trimtab.controller.trigger.change import Change
from trimtab.controller.trigger.upkeep import has_drifted
from trimtab.model.cause import Reason
from trimtab.model.finalizer_mark import MARK
from trimtab.model.objects import Key, annotations, is_deleting
from trimtab.model.ownership import claims_on


def primary_reason(watch: Watch, change: Change) -> Reason | None:
    """Judge a change to a resource that exists, and that this watch keeps track of."""
    assert change.after
    if not watch.has_work_for(change.latest):
        return None
    before = change.before.content() if change.before else None
    if is_deleting(change.latest):
        if not before or not is_deleting(before):
            return Reason.DELETING
    elif not before or not watch.selects(before):
        return Reason.CREATED
    assert change.before
    if change.after.generation != change.before.generation:
        return Reason.EDITED
    counts_generations = bool(change.after.generation)
    for path in change.paths:
        if path[:2] == ("metadata", "annotations"):
            counts = watch.watch_annotations_changes or not counts_generations
            if counts and _unmarked(change.before.content()) != _unmarked(change.after.content()):
                return Reason.EDITED
        elif path[:2] != ("metadata", "finalizers") and not counts_generations:
            return Reason.EDITED
    return None


def _unmarked(obj: Mapping[str, Any]) -> dict[str, str]:
    return annotations(obj) | {MARK: ""}


def dependent_reason(change: Change) -> Reason | None:
    if not change.after:
        return Reason.DEPENDENT_DELETED
    if _has_drifted(change):
        return Reason.DEPENDENT_CHANGED
    return Reason.DEPENDENT_PROGRESSED if change.progress else None


def input_reason(change: Change) -> Reason | None:
    if change.initial or (change.before and change.after and not _has_drifted(change)):
        return None
    return Reason.INPUT_CHANGED


def _has_drifted(change: Change) -> bool:
    if not (change.before and change.after and change.paths):
        return False
    return has_drifted(change.key.gvk, change.before.content(), change.after.content())


def follows(watch: Watch, owner: Key, dependent: Key) -> bool:
    """Say whether `owner` is to be run when this dependent of its changes."""
    if not watch.watch_dependent_resources or dependent.gvk in watch.blacklist:
        return False
    # Events expire by themselves, and that is no drift.
    if dependent.gvk.kind == "Event" and dependent.gvk.group in ("", "events.k8s.io"):
        return False
    return bool(dependent.namespace) or not owner.namespace or watch.watch_cluster_scoped_resources


def possible_owners(watches: Sequence[Watch], key: Key, obj: Mapping[str, Any]) -> Iterator[Key]:
    """Yield the resources that `obj` may belong to. Not all of them need exist."""
    for claim in claims_on(obj):
        for watch in watches:
            if watch.gvk.group_kind == claim.group_kind:
                # A reference does not say whether its owner is namespaced.
                namespaces = {claim.namespace} if claim.annotated else {claim.namespace, ""}
                owners = (Key(watch.gvk, namespace, claim.name) for namespace in namespaces)
                yield from (owner for owner in owners if follows(watch, owner, key))
