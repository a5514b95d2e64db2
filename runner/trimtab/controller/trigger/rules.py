"""Which changes to a resource, to its dependents and to its inputs call for a run."""

from collections.abc import Iterator, Mapping
from typing import Any

from trimtab.config.watch import Watch
from trimtab.controller.trigger.change import Change
from trimtab.model import steering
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
        return None if _counts_steering(change) else Reason.EDITED
    counts_generations = bool(change.after.generation)
    for path in change.paths:
        if path[:2] == ("metadata", "annotations"):
            counts = watch.watch_annotations_changes or not counts_generations
            if counts and _unmarked(change.before.content()) != _unmarked(change.after.content()):
                return Reason.EDITED
        elif path[:2] != ("metadata", "finalizers") and not counts_generations:
            return Reason.EDITED
    return None


def steering_reasons(watch: Watch, change: Change) -> Iterator[Reason]:
    """Say what a change to the annotations of `model.steering` asks for."""
    if not (change.before and watch.has_work_for(change.latest)):
        return
    before, after = change.before.content(), change.latest
    if steering.is_paused(before) != steering.is_paused(after):
        yield Reason.PAUSED if steering.is_paused(after) else Reason.RESUMED
    if steering.request_of(before) != steering.request_of(after) and steering.is_requested(after):
        yield Reason.REQUESTED


def _counts_steering(change: Change) -> bool:
    """A Deployment's annotations count as a generation, ours too."""
    assert change.before and change.after
    if change.key.gvk.group_kind != "Deployment.apps" or not change.paths:
        return False
    before, after = (steering.unsteered(each.content()) for each in (change.before, change.after))
    return before == after and change.after.generation == change.before.generation + 1


def _unmarked(obj: Mapping[str, Any]) -> dict[str, str]:
    return annotations(steering.unsteered(obj)) | {MARK: ""}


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
