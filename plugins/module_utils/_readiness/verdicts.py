# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whether an object is ready, judged from the object alone, with the reason when it is not.

The rules refuse the optimistic answers that other tools give: a Job that has only started, a Pod
that failed, a DaemonSet on no node and a custom resource that nobody has looked at are not ready.
"""

from __future__ import annotations

from collections.abc import Callable

from .._rules.objects import CRD, Object, Ref, dig
from .._rules.phases import Phase, phase_of
from . import olm, workloads
from .conditions import Conditions, mappings
from .reading import UNCLEAR, read_status
from .state import NO_STATUS, READY, Patience, Readiness, failed, unverified, waiting

__all__ = ["READY", "Patience", "Readiness", "is_observed", "readiness", "runs_unprobed"]

Rule = Callable[[Object], Readiness]


def readiness(
    obj: Object | None, *, expects_status: bool = False, rule: Rule | None = None
) -> Readiness:
    """Judge an object, by `rule` or else by that of its kind.

    `expects_status` says that its kind has a controller that reports one.
    """
    if obj is None:
        return Readiness(False, "it does not exist", "NotFound", Patience.LONG)
    if dig(obj, "metadata", "deletionTimestamp"):
        return Readiness(False, "it is being deleted", "Terminating", Patience.LONG)
    ref = Ref.of(obj)
    rule, is_custom = rule or _RULES.get(ref.group_kind), phase_of(ref) is Phase.CUSTOM_RESOURCES
    if not is_observed(obj):
        if is_custom and not rule and dig(obj, "spec", "suspend") is True:
            return unverified("it is suspended, so its latest change is not acted on", "Paused")
        return waiting("its controller has not seen the latest change")
    if rule:
        return rule(obj)
    verdict = read_status(obj)
    if verdict != UNCLEAR:
        return verdict
    if not is_custom:
        return READY  # A ConfigMap, a Role and their like work by being there.
    if obj.get("status"):
        return verdict
    return NO_STATUS if expects_status else unverified("it has no status to judge by", "NoStatus")


def is_observed(obj: Object) -> bool:
    """Say whether the status describes the current spec, as far as the object tells."""
    generation = dig(obj, "metadata", "generation")
    always_reports = Ref.of(obj).group_kind[0] == "apps" and obj["kind"] != "ControllerRevision"
    observed = dig(obj, "status", "observedGeneration", default=0 if always_reports else None)
    if isinstance(observed, str) and observed.isdecimal():  # Argo Rollouts writes it as text.
        observed = int(observed)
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


def _requires(type_: str) -> Rule:
    """Make a rule for a kind that is known to report a condition, so that its absence counts."""

    def rule(obj: Object) -> Readiness:
        verdict, required = read_status(obj), Conditions(obj)[type_]
        return required.objection() if verdict.passes and not required.is_true else verdict

    return rule


def _definition(obj: Object) -> Readiness:
    conditions = Conditions(obj)
    if (names := conditions["NamesAccepted"]).status == "False":
        return failed(str(names), names.reason, Patience.NONE)
    return READY if conditions["Established"].is_true else conditions["Established"].objection()


def _service(obj: Object) -> Readiness:
    has_address = dig(obj, "status", "loadBalancer", "ingress")
    if dig(obj, "spec", "type") == "LoadBalancer" and not has_address:
        return waiting("its load balancer has no address", "NoAddress")
    return READY


def _ingress(obj: Object) -> Readiness:
    if dig(obj, "status", "loadBalancer", "ingress"):
        return READY
    # Some controllers serve an Ingress and never say so.
    return unverified("no controller has given it an address", "NoAddress", Patience.NORMAL)


def _claim(obj: Object) -> Readiness:
    phase = dig(obj, "status", "phase", default="Pending")
    if phase == "Lost":
        return failed("its volume is lost", phase, Patience.NONE)
    return READY if phase == "Bound" else waiting("it is not bound", "Unbound")


def _autoscaler(obj: Object) -> Readiness:
    conditions = Conditions(obj)
    able, active = conditions["AbleToScale"], conditions["ScalingActive"]
    if able.status == "False":
        return Readiness(False, str(able), able.reason, Patience.LONG)
    if active.is_true or active.reason == "ScalingDisabled":
        return READY
    # Metrics arrive minutes after the pods do, and some only with traffic.
    return unverified(str(active), active.reason or "NoStatus")


def _route(obj: Object) -> Readiness:
    routers = mappings(dig(obj, "status", "ingress"))
    answers = [Conditions(obj, each)["Admitted"] for each in routers]
    if any(answer.is_true for answer in answers):
        return READY
    if refusals := [answer for answer in answers if answer.status == "False"]:
        return Readiness(False, str(refusals[0]), refusals[0].reason, Patience.NORMAL)
    return waiting("no router has admitted it")


def _gateway(obj: Object) -> Readiness:
    return _requires("Programmed")(obj) if obj.get("status") else NO_STATUS


_RULES: dict[tuple[str, str], Rule] = {
    ("", "PersistentVolumeClaim"): _claim,
    ("", "Pod"): workloads.pod,
    ("", "ReplicationController"): workloads.replica_set,
    ("", "Service"): _service,
    ("apiregistration.k8s.io", "APIService"): _requires("Available"),
    ("apps", "DaemonSet"): workloads.daemon_set,
    ("apps", "Deployment"): workloads.deployment,
    ("apps", "ReplicaSet"): workloads.replica_set,
    ("apps", "StatefulSet"): workloads.stateful_set,
    ("apps.openshift.io", "DeploymentConfig"): workloads.deployment_config,
    ("autoscaling", "HorizontalPodAutoscaler"): _autoscaler,
    ("batch", "Job"): workloads.job,
    ("config.openshift.io", "ClusterOperator"): _requires("Available"),
    ("gateway.networking.k8s.io", "Gateway"): _gateway,
    ("networking.k8s.io", "Ingress"): _ingress,
    ("operator.openshift.io", "IngressController"): _requires("Available"),
    ("route.openshift.io", "Route"): _route,
    (olm.GROUP, "CatalogSource"): olm.catalog_source,
    (olm.GROUP, "ClusterServiceVersion"): olm.cluster_service_version,
    (olm.GROUP, "InstallPlan"): olm.install_plan,
    (olm.GROUP, "OperatorGroup"): olm.operator_group,
    (olm.GROUP, "Subscription"): olm.subscription,
    CRD: _definition,
}
