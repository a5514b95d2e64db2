# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whether an object is ready, judged from the object alone, with the reason when it is not.

The rules refuse the optimistic answers that other tools give: a Job that has only started, a Pod
that failed, a DaemonSet on no node and a custom resource that nobody has looked at are not ready.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum

from .._rules.objects import CRD, Object, Ref, condition, dig


class Patience(Enum):
    """How long a state may last before waiting is pointless, in grace periods."""

    NONE = 0.0
    SHORT = 0.2
    NORMAL = 1.0
    LONG = 4.0
    ENDLESS = math.inf

    def is_spent(self, elapsed: float, grace: float) -> bool:
        return self is not Patience.ENDLESS and elapsed >= self.value * grace


@dataclass(frozen=True)
class Readiness:
    ready: bool
    message: str = ""
    reason: str = ""
    patience: Patience = Patience.ENDLESS


READY = Readiness(True)
NO_STATUS = Readiness(False, "no controller has reported its status", "NoStatus")

_STARTING_PHASES = ("Creating", "Initializing", "Installing", "Pending", "Provisioning", "Updating")


def readiness(obj: Object | None, *, expects_status: bool = False) -> Readiness:
    """Judge an object. `expects_status` says that its kind has a controller that reports one."""
    if obj is None:
        return Readiness(False, "it does not exist", "NotFound", Patience.LONG)
    if dig(obj, "metadata", "deletionTimestamp"):
        return Readiness(False, "it is being deleted", "Terminating", Patience.LONG)
    kind = Ref.of(obj).group_kind
    if not is_observed(obj):
        return _waiting("its controller has not seen the latest change")
    if kind in _RULES:
        return _RULES[kind](obj)
    if expects_status and not obj.get("status"):
        return NO_STATUS
    return _by_conditions(obj)


def has_own_rule(obj: Object) -> bool:
    return Ref.of(obj).group_kind in _RULES


def is_observed(obj: Object) -> bool:
    """Say whether the status describes the current spec, as far as the object tells."""
    generation = dig(obj, "metadata", "generation")
    always_reports = Ref.of(obj).group_kind[0] == "apps" and obj["kind"] != "ControllerRevision"
    observed = dig(obj, "status", "observedGeneration", default=0 if always_reports else None)
    if obj["kind"] == "Pod" or not isinstance(observed, int) or not isinstance(generation, int):
        return True
    return observed >= generation


def runs_unprobed(obj: Object | None) -> bool:
    """Say whether a workload has containers that count as ready merely because they run."""
    pod = dig(obj, "spec", "template", "spec") or dig(obj, "spec")
    is_meant_to_end = dig(obj, "kind") == "Job" or dig(obj, "status", "phase") == "Succeeded"
    if is_meant_to_end or dig(obj, "spec", "replicas") == 0:
        return False
    containers = dig(pod, "containers")
    return isinstance(containers, list) and not all(dig(c, "readinessProbe") for c in containers)


def _waiting(message: str) -> Readiness:
    return Readiness(False, message)


def _from_condition(obj: Object, type_: str, patience: Patience) -> Readiness:
    found = condition(obj, type_)
    message = f"{type_} is {found.get('status', 'not reported')}"
    if found.get("message"):
        message += f": {found['message']}"
    return Readiness(False, message, str(found.get("reason") or ""), patience)


def _is(obj: Object, type_: str, status: str = "True") -> bool:
    return str(condition(obj, type_).get("status")) == status


def _counted(obj: Object, wanted: int, **fields: str) -> Readiness:
    for word, field in fields.items():
        if (count := dig(obj, "status", field, default=0)) < wanted:
            return _waiting(f"{count} of {wanted} pods are {word}")
    if (surplus := dig(obj, "status", "replicas", default=0) - wanted) > 0:
        return _waiting(f"{surplus} old pod{' is' if surplus == 1 else 's are'} still running")
    return READY


def _replicas(obj: Object) -> int:
    return int(dig(obj, "spec", "replicas", default=1))


def _deployment(obj: Object) -> Readiness:
    counts = _counted(obj, _replicas(obj), updated="updatedReplicas", available="availableReplicas")
    if counts.ready:
        return READY
    if dig(obj, "spec", "paused") and dig(obj, "status", "updatedReplicas", default=0) < _replicas(
        obj
    ):
        return Readiness(False, f"it is paused, and {counts.message}", "Paused", Patience.SHORT)
    if condition(obj, "Progressing").get("reason") == "ProgressDeadlineExceeded":
        # After a rollback the condition outlives its cause for a moment.
        message = f"its progress deadline has passed, and {counts.message}"
        return Readiness(False, message, "ProgressDeadlineExceeded", Patience.SHORT)
    return counts


def _replica_set(obj: Object) -> Readiness:
    return _counted(obj, _replicas(obj), available="availableReplicas")


def _daemon_set(obj: Object) -> Readiness:
    wanted = dig(obj, "status", "desiredNumberScheduled", default=0)
    if not wanted:
        message = "no node matches its selector, affinity and tolerations"
        return Readiness(False, message, "NoMatchingNode", Patience.NORMAL)
    updated = dig(obj, "status", "updatedNumberScheduled", default=0)
    if _updates_on_delete(obj) and updated < dig(
        obj, "status", "currentNumberScheduled", default=0
    ):
        return _awaits_deletion()
    return _counted(obj, wanted, updated="updatedNumberScheduled", available="numberAvailable")


def _stateful_set(obj: Object) -> Readiness:
    wanted, updated = _replicas(obj), dig(obj, "status", "updatedReplicas", default=0)
    if _updates_on_delete(obj) and updated < dig(obj, "status", "replicas", default=0):
        return _awaits_deletion()
    to_update = wanted - dig(obj, "spec", "updateStrategy", "rollingUpdate", "partition", default=0)
    if updated < to_update:
        return _waiting(f"{updated} of {to_update} pods are updated")
    return _counted(obj, wanted, available="availableReplicas")


def _updates_on_delete(obj: Object) -> bool:
    return bool(dig(obj, "spec", "updateStrategy", "type") == "OnDelete")


def _awaits_deletion() -> Readiness:
    message = "its update strategy is OnDelete, and old pods remain"
    return Readiness(False, message, "OnDelete", Patience.NORMAL)


def _pod(obj: Object) -> Readiness:
    phase = dig(obj, "status", "phase", default="Pending")
    if phase == "Failed":
        message = dig(obj, "status", "message", default="it has failed")
        return Readiness(False, message, dig(obj, "status", "reason", default=phase), Patience.NONE)
    return READY if phase == "Succeeded" or _is(obj, "Ready") else _waiting(f"it is {phase}")


def _job(obj: Object) -> Readiness:
    if _is(obj, "Failed"):
        failure = condition(obj, "Failed")
        message = f"it has failed ({failure.get('message')})"
        return Readiness(False, message, failure.get("reason", ""), Patience.NONE)
    if _is(obj, "Complete"):
        return READY
    if dig(obj, "spec", "suspend"):
        return Readiness(False, "it is suspended", "Suspended", Patience.LONG)
    return _waiting("it has not completed")


def _definition(obj: Object) -> Readiness:
    if _is(obj, "NamesAccepted", "False"):
        return _from_condition(obj, "NamesAccepted", Patience.NONE)
    return _requires("Established")(obj)


def _service(obj: Object) -> Readiness:
    has_address = dig(obj, "status", "loadBalancer", "ingress")
    if dig(obj, "spec", "type") == "LoadBalancer" and not has_address:
        return Readiness(False, "its load balancer has no address", "NoAddress")
    return READY


def _claim(obj: Object) -> Readiness:
    phase = dig(obj, "status", "phase", default="Pending")
    if phase == "Lost":
        return Readiness(False, "its volume is lost", phase, Patience.NONE)
    return READY if phase == "Bound" else Readiness(False, "it is not bound", "Unbound")


def _route(obj: Object) -> Readiness:
    verdicts = [{"status": each} for each in dig(obj, "status", "ingress", default=())]
    if any(_is(verdict, "Admitted") for verdict in verdicts):
        return READY
    if verdicts:
        return _from_condition(verdicts[0], "Admitted", Patience.NORMAL)
    return _waiting("no router has admitted it")


def _requires(type_: str) -> Callable[[Object], Readiness]:
    return lambda obj: READY if _is(obj, type_) else _from_condition(obj, type_, Patience.ENDLESS)


def _cluster_operator(obj: Object) -> Readiness:
    if _is(obj, "Degraded"):
        return _from_condition(obj, "Degraded", Patience.ENDLESS)
    return _requires("Available")(obj)


def _by_conditions(obj: Object) -> Readiness:
    generation = dig(obj, "metadata", "generation", default=0)
    for type_ in ("Ready", "Available", "Successful", "Stalled", "Failure"):
        observed = condition(obj, type_).get("observedGeneration")
        if _is(obj, type_) and isinstance(observed, int) and observed < generation:
            return _waiting(f"its condition {type_} describes an earlier change")
    if _is(obj, "Stalled"):
        return _from_condition(obj, "Stalled", Patience.NONE)
    if _is(obj, "Failure"):  # An Ansible operator's last run failed. It will retry.
        return _from_condition(obj, "Failure", Patience.NORMAL)
    if _is(obj, "Reconciling"):
        return _from_condition(obj, "Reconciling", Patience.ENDLESS)
    for type_ in ("Ready", "Available", "Successful"):
        if condition(obj, type_):
            return _requires(type_)(obj)
    if condition(obj, "Running").get("reason") == "Running":
        return _waiting("its operator is still running")
    phase = dig(obj, "status", "phase")
    if phase in ("Failed", "Error"):
        return Readiness(False, f"its phase is {phase}", phase, Patience.NORMAL)
    return _waiting(f"its phase is {phase}") if phase in _STARTING_PHASES else READY


_RULES: dict[tuple[str, str], Callable[[Object], Readiness]] = {
    ("", "PersistentVolumeClaim"): _claim,
    ("", "Pod"): _pod,
    ("", "ReplicationController"): _replica_set,
    ("", "Service"): _service,
    ("apiregistration.k8s.io", "APIService"): _requires("Available"),
    ("apps", "DaemonSet"): _daemon_set,
    ("apps", "Deployment"): _deployment,
    ("apps", "ReplicaSet"): _replica_set,
    ("apps", "StatefulSet"): _stateful_set,
    ("batch", "Job"): _job,
    ("config.openshift.io", "ClusterOperator"): _cluster_operator,
    ("route.openshift.io", "Route"): _route,
    CRD: _definition,
}
