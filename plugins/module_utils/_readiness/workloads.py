# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Readiness of the kinds that run pods."""

from __future__ import annotations

from .._rules.objects import Object, dig
from .conditions import Conditions
from .state import FINISHED, READY, Patience, Readiness, failed, unverified, waiting

_ROLLED_OUT = ("", "NewReplicationControllerAvailable")


def deployment(obj: Object) -> Readiness:
    counts = _counted(obj, _replicas(obj), updated="updatedReplicas", available="availableReplicas")
    if counts.ready:
        return READY
    if dig(obj, "spec", "paused") and _count(obj, "updatedReplicas") < _replicas(obj):
        return Readiness(False, f"it is paused, and {counts.message}", "Paused", Patience.SHORT)
    if Conditions(obj)["Progressing"].reason == "ProgressDeadlineExceeded":
        # After a rollback the condition outlives its cause for a moment.
        message = f"its progress deadline has passed, and {counts.message}"
        return Readiness(False, message, "ProgressDeadlineExceeded", Patience.SHORT)
    return counts


def deployment_config(obj: Object) -> Readiness:
    """OpenShift scales the old pods back up after a failure, so the counts alone can look well."""
    progressing = Conditions(obj)["Progressing"]
    if progressing.status == "False":
        return failed(str(progressing), progressing.reason, Patience.SHORT)
    counts = deployment(obj)
    is_rolling = progressing.status == "Unknown" or progressing.reason not in _ROLLED_OUT
    if counts.ready and is_rolling and _replicas(obj) and not dig(obj, "spec", "paused"):
        return waiting(str(progressing), progressing.reason)
    return counts


def replica_set(obj: Object) -> Readiness:
    return _counted(obj, _replicas(obj), available="availableReplicas")


def daemon_set(obj: Object) -> Readiness:
    wanted = _count(obj, "desiredNumberScheduled")
    if not wanted:
        message = "no node matches its selector, affinity and tolerations, so no pod has run"
        return unverified(message, "NoMatchingNode")
    old = _count(obj, "currentNumberScheduled") - _count(obj, "updatedNumberScheduled")
    if _updates_on_delete(obj) and old > 0:
        return _on_delete(_counted(obj, wanted, available="numberAvailable"))
    return _counted(obj, wanted, updated="updatedNumberScheduled", available="numberAvailable")


def stateful_set(obj: Object) -> Readiness:
    wanted, updated = _replicas(obj), _count(obj, "updatedReplicas")
    available = _counted(obj, wanted, available="availableReplicas")
    if _updates_on_delete(obj) and updated < _count(obj, "replicas"):
        return _on_delete(available)
    to_update = wanted - dig(obj, "spec", "updateStrategy", "rollingUpdate", "partition", default=0)
    if updated < to_update:
        return waiting(f"{updated} of {to_update} pods are updated")
    if available.ready and wanted and not updated:
        return unverified("its partition keeps every pod at the old version", "Partitioned")
    return available


def pod(obj: Object) -> Readiness:
    phase = dig(obj, "status", "phase", default="Pending")
    if phase == "Failed":
        message = dig(obj, "status", "message", default="it has failed")
        return failed(message, dig(obj, "status", "reason", default=phase), Patience.NONE)
    if phase == "Succeeded":
        return FINISHED
    return READY if Conditions(obj)["Ready"].is_true else waiting(f"it is {phase}")


def job(obj: Object) -> Readiness:
    conditions = Conditions(obj)
    if (failure := conditions["Failed"]).is_true:
        return failed(f"it has failed ({failure.message})", failure.reason, Patience.NONE)
    if conditions["Complete"].is_true:
        return FINISHED
    if dig(obj, "spec", "suspend"):
        return Readiness(False, "it is suspended", "Suspended", Patience.LONG)
    return waiting("it has not completed")


def _count(obj: Object, field: str) -> int:
    return int(dig(obj, "status", field, default=0))


def _replicas(obj: Object) -> int:
    return int(dig(obj, "spec", "replicas", default=1))


def _counted(obj: Object, wanted: int, **fields: str) -> Readiness:
    for word, field in fields.items():
        if (count := _count(obj, field)) < wanted:
            return waiting(f"{count} of {wanted} pods are {word}")
    if (surplus := _count(obj, "replicas") - wanted) > 0:
        return waiting(f"{surplus} old pod{' is' if surplus == 1 else 's are'} still running")
    return READY


def _updates_on_delete(obj: Object) -> bool:
    return bool(dig(obj, "spec", "updateStrategy", "type") == "OnDelete")


def _on_delete(available: Readiness) -> Readiness:
    """Pods that are down are not ready, whichever version they run."""
    message = "its update strategy is OnDelete, and old pods stay until they are deleted"
    if available.ready:
        return unverified(message, "OnDelete")
    return waiting(f"{available.message}; {message}", "OnDelete")
