# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Judge a kind that has no rule of its own, by all that its status says.

Bad news from anywhere outweighs good news. With neither, the object is unverified.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from .._rules.objects import Object, dig
from .conditions import Condition, Conditions, Meaning, mappings, words
from .state import FINISHED, READY, Patience, Readiness, failed, unverified, waiting

UNCLEAR = unverified("its status does not say whether it works", "UnclearStatus", Patience.NORMAL)

# Lists whose entries have conditions: the Gateway API's, and an ImageStream's.
_PARTS = {"listeners": "listener", "parents": "parent", "ancestors": "ancestor", "tags": "tag"}
_PHASE_FIELDS = ("phase", "state", "status", "health", "currentStatus", "printableStatus")
_STATE_FIELD = re.compile("(?!last |previous ).* (phase|state|status)")

_FAILED = re.compile(
    r"(.* )?(failed|failure|error|errored)|(failed|error) .*"
    r"|invalid|stalled|aborted|cancell?ed|rejected"
)
_NOT_YET = re.compile(
    r"(creating|initiali[sz]ing|installing|deploying|provisioning|starting|restarting|updating"
    r"|upgrading|reconciling|progressing|pending|waiting|applying changes|setting up)( .*)?"
    r"|scaling (up|down)|migrating( .*)?"
    r"|(.* )?in progress|new|not ready|degraded|unhealthy|unavailable|missing|red"
)
_PAUSED = re.compile("paused|suspended|stopped|hibernated")
_FINISHED = re.compile("completed?|succeeded|success|finished|done")
_READY = re.compile(
    "ready|ready to use|available|successful|healthy|programmed|bound|active|deployed|running"
    "|installed|provisioned|established|valid|green"
)
_RUNS_TO_AN_END = re.compile(".*(Backup|Build|Restore|Run|Workflow)")
# As on a Deployment, Progressing may stay true when the work is done. Then its reason says so.
_SETTLED = re.compile("(?<!Not)(Available|Complete|Succe|Ready|Reconciled|Deployed|Finished)")


def read_status(obj: Object) -> Readiness:
    conditions = Conditions(obj)
    verdicts = [*_from_conditions(conditions), *_from_parts(obj), *_from_phases(obj)]
    if not conditions.that_mean(Meaning.HEALTH, Meaning.OUTCOME):
        verdicts += _from_flags(obj)
    verdict = _weightiest(verdicts)
    has_finished = not verdict.ending and FINISHED in verdicts
    return replace(verdict, ending="finished") if has_finished else verdict


def _weightiest(verdicts: list[Readiness]) -> Readiness:
    """A failure, else a pause that explains why nothing moves, else any objection, else ready."""

    def rank(verdict: Readiness) -> tuple[Any, ...]:
        is_paused = verdict.reason == "Paused" and verdict.unverified
        is_failure = verdict.ending == "failed"
        return not is_failure, not is_paused, verdict.passes, verdict.ready, verdict.patience.value

    return min(verdicts, key=rank, default=UNCLEAR)


def _from_conditions(conditions: Conditions) -> Iterator[Readiness]:
    health, outcomes = conditions.that_mean(Meaning.HEALTH), conditions.that_mean(Meaning.OUTCOME)
    # Ready or Available sums up the parts, some of which may be optional.
    summary = [conditions[type_] for type_ in ("Ready", "Available") if type_ in conditions][:1]
    required = health if summary else [*health, *outcomes, *conditions.that_mean(Meaning.PART)]
    if not summary:  # Whatever it is about, a condition may give a failure as its reason.
        required += [c for c in conditions.that_mean(Meaning.NONE) if _blames_a_failure(c)]
    has_fresh_summary = any(each.is_current for each in summary)
    objections = [
        *(each for each in conditions.that_mean(Meaning.FAILURE, Meaning.TROUBLE) if each.is_true),
        *(each for each in required if not each.is_true),
        *(each for each in conditions.that_mean(Meaning.ACTIVITY) if _is_busy(each, conditions)),
        *(each for each in summary or health or outcomes or required if each.is_stale),
    ]
    for each in objections:
        if not (each.is_stale and has_fresh_summary):
            yield each.objection()
    for each in conditions.values():
        if each.is_stale:
            continue
        if (each.is_true and each.meaning is Meaning.PAUSE) or each.reason == "ReconcilePaused":
            yield unverified(f"it is paused ({each})", "Paused")
        elif each.type == "Progressing" and re.search("Exceeded|Blocked|Aborted", each.reason):
            yield failed(str(each), each.reason)
        elif each.is_true and each.meaning is Meaning.OUTCOME and _FINISHED.fullmatch(each.name):
            yield failed(str(each), each.reason) if each.reason.endswith("Failed") else FINISHED
        elif each.is_true and _proves(each, required):
            yield READY
    if conditions["Running"].reason == "Running" and not (summary or outcomes):
        yield waiting("its operator is still running")


def _blames_a_failure(condition: Condition) -> bool:
    return condition.status == "False" and bool(
        re.search("(?<!No)(Failed|Error)$", condition.reason)
    )


def _is_busy(activity: Condition, conditions: Conditions) -> bool:
    if activity.type != "Progressing":
        return activity.is_true
    is_settled = conditions["Ready"].is_true or _SETTLED.search(activity.reason)
    return activity.is_true and not is_settled


def _proves(condition: Condition, required: list[Condition]) -> bool:
    if condition.type == "Running":  # An older ansible-operator has no other word for success.
        return condition.reason == "Successful"
    if condition.type == "Synced":  # Crossplane reports it before the thing itself exists.
        return condition.reason != "ReconcileSuccess"
    return condition in required or condition.type == "Active"


def _from_parts(obj: Object) -> Iterator[Readiness]:
    for field, noun in _PARTS.items():
        parts = [(each, Conditions(obj, each)) for each in mappings(dig(obj, "status", field))]
        current = {_name_of(part) for part, conditions in parts if not _is_stale(conditions)}
        for part, conditions in parts:
            name, verdicts = _name_of(part), list(_from_conditions(conditions))
            # Controllers leave behind the entries of parents that no longer apply.
            if current and _is_stale(conditions) and field == "ancestors":
                verdicts = [unverified("it has not seen the change", "Stale", Patience.NORMAL)]
            elif current and _is_stale(conditions) and field == "parents":
                verdicts = verdicts if name in _parents_of(obj) - current else []
            for verdict in verdicts:
                yield (
                    verdict
                    if verdict.ready
                    else replace(verdict, message=f"{noun} {name}: {verdict.message}")
                )
    answered = {_name_of(each) for each in mappings(dig(obj, "status", "parents"))}
    for name in sorted(_parents_of(obj) - answered):
        yield unverified(f"its parent {name} has not answered", "NoStatus", Patience.NORMAL)


def _parents_of(obj: Object) -> set[str]:
    is_route = obj["apiVersion"].startswith("gateway.networking.")
    return {_name_of(each) for each in mappings(dig(obj, "spec", "parentRefs")) if is_route}


def _name_of(part: Mapping[str, Any]) -> str:
    named = part.get("parentRef") or part.get("ancestorRef") or part
    return str(dig(named, "name") or part.get("tag") or "")


def _is_stale(conditions: Conditions) -> bool:
    return any(each.is_stale for each in conditions.values())


def _from_phases(obj: Object) -> Iterator[Readiness]:
    for field in _PHASE_FIELDS:
        value = dig(obj, "status", field)
        said = value if isinstance(value, Mapping) else obj.get("status")
        phase = dig(value, "status", default=value)
        if not isinstance(phase, str):
            continue
        detail = dig(said, "message") or dig(said, "reason") or dig(said, "description")
        message = f"its {words(field)} is {phase}" + (f": {detail}" if detail else "")
        name = words(phase.partition("/")[0])
        if _FAILED.fullmatch(name):
            yield failed(message, phase)
        elif _PAUSED.fullmatch(name):
            yield unverified(message, "Paused")
        elif _NOT_YET.fullmatch(name) or (
            name == "running" and _RUNS_TO_AN_END.fullmatch(obj["kind"])
        ):
            yield waiting(message)
        elif _FINISHED.fullmatch(name):
            yield FINISHED
        elif _READY.fullmatch(name):
            yield READY


def _from_flags(obj: Object) -> Iterator[Readiness]:
    """Read flags such as `ready: true`, a failure in a field like `jobState`, and counts."""
    status = obj.get("status")
    for field, value in status.items() if isinstance(status, Mapping) else ():
        name = words(field).removeprefix("is ")
        state = dig(value, "state", default=value)
        if _STATE_FIELD.fullmatch(name) and isinstance(state, str):
            if _FAILED.fullmatch(words(state)):
                yield failed(f"status.{field} is {state}", state)
        elif value is True and _FAILED.fullmatch(name):
            yield failed(f"status.{field} is true", "Failed")
        elif value is True and _FINISHED.fullmatch(name):
            yield FINISHED
        elif value is True and _READY.fullmatch(name):
            yield READY
        elif value is False and name in ("ready", "ready to use", "available", "healthy"):
            detail = dig(status, "error", "message") or dig(status, "message")
            yield waiting(f"status.{field} is false" + (f": {detail}" if detail else ""))
    wanted, ready = dig(obj, "spec", "replicas"), dig(status, "readyReplicas")
    if isinstance(wanted, int) and isinstance(ready, int):
        yield READY if ready >= wanted else waiting(f"{ready} of {wanted} replicas are ready")
