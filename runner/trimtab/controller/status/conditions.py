"""The conditions that each moment of a run calls for. Pure: the caller brings the time.

Conditions of other types are never touched, and neither are other fields of ours.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from ansible_collections.trimtab.k8s.plugins.module_utils._rules import conditions as rules
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.times import timestamp
from trimtab.model import objects, steering

MAX_MESSAGE = 4096
"""In characters. That keeps a message far inside the 32,768 that condition schemas allow."""

PAUSED = "Paused"

_BY_ANNOTATION = "PausedByAnnotation"
_RUNNING = "Running reconciliation"
_REQUEUED = "The role asked to be run again"
_SUCCEEDED = "Last reconciliation succeeded"


@dataclass(frozen=True)
class Condition:
    type: str
    status: bool
    reason: str
    message: str = ""
    result: Mapping[str, Any] | None = None
    only_if_present: bool = False


def started(*, standard: bool) -> list[Condition]:
    own = [
        Condition("Successful", False, "Running", _RUNNING, only_if_present=True),
        Condition("Running", True, "Running", _RUNNING),
    ]
    return _standard("Reconciling", "Running", _RUNNING) * standard + own


def succeeded(result: Mapping[str, Any] | None, *, standard: bool) -> list[Condition]:
    own = [
        Condition("Running", True, "Successful", "Awaiting next reconciliation", result),
        Condition("Successful", True, "Successful", _SUCCEEDED),
        Condition("Failure", False, "Successful"),
    ]
    return _standard("Ready", "Successful", _SUCCEEDED) * standard + own


def requeued(result: Mapping[str, Any] | None, *, standard: bool) -> list[Condition]:
    """Roles call `requeue_after` while they wait for something, so this is no success yet."""
    own = [
        Condition("Running", True, "Requeued", _REQUEUED, result),
        Condition("Successful", False, "Requeued", _REQUEUED),
        Condition("Failure", False, "Requeued"),
    ]
    return _standard("Reconciling", "Requeued", _REQUEUED) * standard + own


def failed(message: str, result: Mapping[str, Any] | None, *, standard: bool) -> list[Condition]:
    message = shorten(message, MAX_MESSAGE)
    own = [
        Condition("Running", False, "Failed", "Last reconciliation failed"),
        Condition("Failure", True, "Failed", message, result),
        Condition("Successful", False, "Failed"),
    ]
    return _standard("Stalled", "Failed", message) * standard + own


def paused(*, deleting: bool) -> Condition:
    waiting = "Its deletion waits" if deleting else "No run starts"
    message = f"{waiting} until the annotation {steering.PAUSED} is removed"
    return Condition(PAUSED, True, _BY_ANNOTATION, message)


def says_paused(obj: Mapping[str, Any]) -> bool:
    """A role may have a `Paused` condition of its own. A schema may prune the reason of ours."""
    found = rules.condition(obj, PAUSED)
    return found.get("status") == "True" and found.get("reason", _BY_ANNOTATION) == _BY_ANNOTATION


def says(obj: Mapping[str, Any], wanted: Condition) -> bool:
    """Say whether the object has the condition, for its present spec."""
    found, generation = rules.condition(obj, wanted.type), objects.generation(obj)
    is_same = (found.get("status"), found.get("message")) == (str(wanted.status), wanted.message)
    return is_same and found.get("observedGeneration", generation) == generation


def without(obj: Mapping[str, Any], type_: str) -> list[Any]:
    conditions = rules.listed(objects.status(obj))
    unwanted = rules.find(conditions, type_)
    return [each for each in conditions if each is not unwanted]


def tersely(wanted: Sequence[Condition]) -> list[Condition]:
    """The same verdict for a schema that refuses long or empty messages, or `ansibleResult`."""
    return [replace(each, message=each.reason, result=None) for each in wanted]


def _standard(true: str, reason: str, message: str) -> list[Condition]:
    """Exactly one of the three that kstatus reads is true."""
    return [
        Condition(type_, type_ == true, reason, message if type_ in (true, "Ready") else "")
        for type_ in ("Reconciling", "Stalled", "Ready")
    ]


def merge(
    obj: Mapping[str, Any], wanted: Sequence[Condition], generation: int, now: datetime
) -> list[Any]:
    """Return the object's conditions with `wanted` set, as judged at `generation`."""
    conditions = rules.listed(objects.status(obj))
    moved = False
    for condition in wanted:
        old = rules.find(conditions, condition.type)
        if not old and condition.only_if_present:
            continue
        new = {key: value for key, value in old.items() if key != "ansibleResult"} | {
            "type": condition.type,
            "status": str(condition.status),
            "reason": condition.reason,
            "message": condition.message,
        }
        new |= rules.stamps(old, new["status"], generation, timestamp(now))
        if condition.result:
            new["ansibleResult"] = dict(condition.result)
        # Scripts pick conditions by position, so keep ansible-operator's order: what changes moves
        # to the end, and takes those after it along.
        moved |= (old.get("status"), old.get("reason")) != (new["status"], new["reason"])
        if moved:
            conditions = [*(each for each in conditions if each is not old), new]
        else:
            conditions[conditions.index(old)] = new
    return conditions


def has_new_spec(obj: Mapping[str, Any], *, edited: bool) -> bool:
    """Say whether no run has yet been announced for this generation.

    A CRD may prune `observedGeneration`. Then only `edited`, the run's cause, can tell.
    """
    if not (running := rules.condition(obj, "Running")):
        return True
    if "observedGeneration" not in running:
        return edited
    return bool(running["observedGeneration"] != objects.generation(obj))


def has_failed(obj: Mapping[str, Any]) -> bool:
    return rules.condition(obj, "Failure").get("status") == "True"


def is_settled(obj: Mapping[str, Any]) -> bool:
    """Say whether the last run of this spec went to its end, and succeeded."""
    succeeded = rules.condition(obj, "Successful").get("status") == "True"
    return succeeded and not has_new_spec(obj, edited=False)


def shorten(text: str, limit: int) -> str:
    """Cut the middle: a message starts with the task, and a traceback ends with the cause."""
    text = text.encode(errors="replace").decode()  # a lone surrogate cannot be stored
    if len(text) <= limit:
        return text
    gap = "\n[... cut ...]\n"
    tail = (limit - len(gap)) // 3
    return text[: limit - len(gap) - tail] + gap + text[-tail:]
