"""Which changes to a resource, to its dependents and to its inputs call for a run."""

from collections.abc import Mapping
from typing import Any

from trimtab.config.watch import Watch
from trimtab.controller.trigger.change import Change
from trimtab.model.cause import Reason
from trimtab.model.finalizer_mark import MARK
from trimtab.model.objects import annotations, is_deleting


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
    if change.has_drifted:
        return Reason.DEPENDENT_CHANGED
    return Reason.DEPENDENT_PROGRESSED if change.progress else None


def input_reason(change: Change) -> Reason | None:
    if change.initial or (change.before and change.after and not change.has_drifted):
        return None
    return Reason.INPUT_CHANGED
