"""The readiness rules, above all in the states that other tools get wrong."""

import pytest

from ansible_collections.trimtab.k8s.plugins.module_utils._readiness.verdicts import (
    Patience,
    readiness,
)
from support.collection_objects import manifest

GROUPS = {
    **dict.fromkeys(("Deployment", "DaemonSet", "StatefulSet", "ReplicaSet"), "apps/"),
    **dict.fromkeys(("Pod", "Service", "PersistentVolumeClaim", "ConfigMap"), ""),
    "Job": "batch/",
    "CustomResourceDefinition": "apiextensions.k8s.io/",
    "APIService": "apiregistration.k8s.io/",
    "Route": "route.openshift.io/",
    "ClusterOperator": "config.openshift.io/",
    "DeploymentConfig": "apps.openshift.io/",
    "IngressController": "operator.openshift.io/",
    "Build": "build.openshift.io/",
    "ImageStream": "image.openshift.io/",
    "Ingress": "networking.k8s.io/",
    "HorizontalPodAutoscaler": "autoscaling/",
    "PodDisruptionBudget": "policy/",
    **dict.fromkeys(("Gateway", "HTTPRoute"), "gateway.networking.k8s.io/"),
    **dict.fromkeys(
        ("Subscription", "ClusterServiceVersion", "InstallPlan", "CatalogSource", "OperatorGroup"),
        "operators.coreos.com/",
    ),
    "Widget": "example.com/",
}
ROLLED = {"replicas": 2, "updatedReplicas": 2, "availableReplicas": 2}
SPREAD = {"desiredNumberScheduled": 2, "currentNumberScheduled": 2, "numberAvailable": 2}
TWO = {"replicas": 2}
ON_DELETE = {"replicas": 2, "updateStrategy": {"type": "OnDelete"}}
PARTITION = {"replicas": 2, "updateStrategy": {"rollingUpdate": {"partition": 1}}}


def says(reason="", at=None, **statuses):
    common = {"reason": reason, "observedGeneration": at, "message": "its own words"}
    return {"conditions": [{"type": t, "status": str(s), **common} for t, s in statuses.items()]}


def both(first, second):
    return {"conditions": first["conditions"] + second["conditions"]}


def parent(name, status):
    return {"parentRef": {"name": name}, **status}


def judged(kind, spec, status):
    obj = manifest(f"{GROUPS[kind]}v1", kind, "a", metadata={"generation": 2}, spec=spec)
    return readiness(obj | {"status": {"observedGeneration": 2, **status}})


EDGE = {"parentRefs": [{"name": "edge"}]}
ATTACHED = parent("edge", says(at=2, Accepted=True, ResolvedRefs=True))
NO_BACKEND = parent("edge", says("BackendNotFound", Accepted=True, ResolvedRefs=False))
PROGRAMMED = says(Accepted=True, Programmed=True)
INSTALLED = {"state": "AtLatestKnown", "installedCSV": "widgets.v1"}
LATE = says("ProgressDeadlineExceeded", Progressing=False)
STALE = {"conditions": [{"type": "Ready", "status": "True", "observedGeneration": 1}]}


@pytest.mark.parametrize(
    ("kind", "spec", "status", "verdict"),
    [
        ("Deployment", TWO, ROLLED, "ready"),
        ("Deployment", {"replicas": 0}, {}, "ready"),
        ("Deployment", TWO, ROLLED | {"observedGeneration": 1}, "waiting"),
        ("Deployment", TWO, ROLLED | {"observedGeneration": None}, "waiting"),
        ("Deployment", TWO, ROLLED | {"updatedReplicas": 1}, "waiting"),
        ("Deployment", TWO, ROLLED | {"replicas": 3}, "waiting"),
        ("Deployment", TWO, LATE, "failing"),
        ("Deployment", TWO, LATE | {"observedGeneration": 1}, "waiting"),
        ("Deployment", {"paused": True}, {}, "failing"),
        ("ReplicaSet", TWO, ROLLED | {"availableReplicas": 1}, "waiting"),
        ("DaemonSet", {}, SPREAD | {"updatedNumberScheduled": 2}, "ready"),
        ("DaemonSet", {}, SPREAD, "waiting"),
        ("DaemonSet", ON_DELETE, SPREAD, "unverified"),
        ("DaemonSet", {}, {"desiredNumberScheduled": 0}, "unverified"),
        ("StatefulSet", ON_DELETE, ROLLED, "ready"),
        ("StatefulSet", ON_DELETE, ROLLED | {"updatedReplicas": 1}, "unverified"),
        ("StatefulSet", ON_DELETE, {"replicas": 2, "updatedReplicas": 1}, "waiting"),
        ("StatefulSet", PARTITION | {"replicas": 1}, {"availableReplicas": 1}, "unverified"),
        ("StatefulSet", PARTITION, ROLLED | {"updatedReplicas": 1}, "ready"),
        ("StatefulSet", TWO, ROLLED | {"updatedReplicas": 1}, "waiting"),
        ("Pod", {}, {"phase": "Succeeded"}, "ready"),
        ("Pod", {}, {"phase": "Running"}, "waiting"),
        ("Pod", {}, {"phase": "Failed"}, "failing"),
        ("Job", {}, {"active": 1}, "waiting"),
        ("Job", {"suspend": True}, {}, "failing"),
        ("Job", {}, says(Complete=True), "ready"),
        ("Job", {}, says(Failed=True), "failing"),
        ("CustomResourceDefinition", {}, says(Established=True), "ready"),
        ("CustomResourceDefinition", {}, says(NamesAccepted=False), "failing"),
        ("Service", {"type": "LoadBalancer", "clusterIP": "10.0.0.1"}, {}, "waiting"),
        (
            "Service",
            {"type": "LoadBalancer"},
            {"loadBalancer": {"ingress": [{"ip": "a"}]}},
            "ready",
        ),
        ("PersistentVolumeClaim", {}, {"phase": "Pending"}, "waiting"),
        ("APIService", {}, {}, "waiting"),
        ("Route", {}, {}, "waiting"),
        ("Route", {}, {"ingress": [says(Admitted=False)]}, "failing"),
        ("Route", {}, {"ingress": [says(Admitted=False), says(Admitted=True)]}, "ready"),
        ("ClusterOperator", {}, says(Available=True, Degraded=True), "waiting"),
        ("ConfigMap", {}, {}, "ready"),
        ("Widget", {}, says(Ready=True), "ready"),
        ("Widget", {}, STALE, "waiting"),
        ("Widget", {}, says(Ready=True, Reconciling=True), "waiting"),
        ("Widget", {}, says(Stalled=True), "failing"),
        ("Widget", {}, says("Running", Running=True), "waiting"),
        ("Widget", {}, says("Successful", Running=True, Successful=True, Failure=False), "ready"),
        ("Widget", {}, {"conditions": "odd", "phase": ["odd"]}, "unverified"),
        ("Widget", {}, {"parents": [1, {"parentRef": 2}], "health": {"status": 3}}, "unverified"),
        ("Widget", {}, says(Initialized=True, Upgradeable=False), "unverified"),
        ("Widget", {}, says(Healthy=True, Degraded=False, NoErrors=True), "ready"),
        ("Widget", {}, says(Healthy=False), "waiting"),
        ("Widget", {}, says(Ready=True, Synced=False), "waiting"),
        ("Widget", {}, says("ReconcileSuccess", Synced=True), "unverified"),
        ("Widget", {}, says(Ready=True, Degraded=True), "waiting"),
        ("Widget", {}, says("Creating", NotReady=True), "waiting"),
        ("Widget", {}, says(FetchFailed=True), "failing"),
        ("Widget", {}, says("InvalidSpec", Ready=False), "failing"),
        ("Widget", {}, says("ApplyError", Advertised=False), "waiting"),
        ("Widget", {}, says("JobFailed", Complete=True), "failing"),
        ("Widget", {}, says(Ready=True, Warning=True, Active=False, BackupReady=False), "ready"),
        ("Widget", {}, says(DatabaseReady=True, CacheReady=False), "waiting"),
        ("Widget", {}, says(FailureDomainsReady=True, UpdateAvailable=False), "ready"),
        ("Widget", {}, says("Succeeded", Installed=True, Progressing=True), "ready"),
        ("Widget", {}, says("Retrying", Installed=True, Progressing=True), "waiting"),
        ("Widget", {}, both(says(at=2, Ready=True), says(at=1, Failed=True)), "ready"),
        ("Widget", {}, both(says(Ready=True), says(at=1, Failed=True)), "waiting"),
        ("Widget", {}, says(Ready=True) | {"observedGeneration": "1"}, "waiting"),
        ("Widget", {}, says(Ready=False, ReconciliationPaused=True), "unverified"),
        ("Widget", {"suspend": True}, {"observedGeneration": -1}, "unverified"),
        ("Widget", {}, {"phase": "Running"}, "ready"),
        ("Widget", {}, {"state": "CREATE_FAILED"}, "failing"),
        ("Widget", {}, {"applicationState": {"state": "FAILED"}}, "failing"),
        ("Widget", {}, {"phase": "Running", "lastBackupStatus": "Failed"}, "ready"),
        ("Widget", {}, {"health": {"status": "Degraded"}}, "waiting"),
        ("Widget", {}, {"readyToUse": False}, "waiting"),
        ("Gateway", {}, says(Accepted=True), "waiting"),
        ("Gateway", {}, says("Invalid", Programmed=False), "failing"),
        ("Gateway", {}, PROGRAMMED | {"listeners": [says(Conflicted=False)]}, "ready"),
        ("Gateway", {}, PROGRAMMED | {"listeners": [says(ResolvedRefs=False)]}, "waiting"),
        ("HTTPRoute", EDGE, {"parents": [ATTACHED]}, "ready"),
        ("HTTPRoute", EDGE, {"parents": [NO_BACKEND]}, "failing"),
        ("HTTPRoute", EDGE, {"parents": [parent("edge", says(at=1, Accepted=True))]}, "waiting"),
        (
            "HTTPRoute",
            EDGE,
            {"parents": [parent("old", says(at=1, Accepted=False)), ATTACHED]},
            "ready",
        ),
        ("HTTPRoute", {"parentRefs": [{"name": "typo"}]}, {"parents": [ATTACHED]}, "unverified"),
        ("Ingress", {}, {"loadBalancer": {}}, "unverified"),
        ("HorizontalPodAutoscaler", {}, says(AbleToScale=True, ScalingActive=False), "unverified"),
        ("HorizontalPodAutoscaler", {}, says(ScalingActive=True, ScalingLimited=True), "ready"),
        ("PodDisruptionBudget", {}, says("InsufficientPods", DisruptionAllowed=False), "ready"),
        (
            "DeploymentConfig",
            TWO,
            ROLLED | says("NewReplicationControllerAvailable", Progressing=True),
            "ready",
        ),
        (
            "DeploymentConfig",
            TWO,
            ROLLED | says("ReplicationControllerUpdated", Progressing=True),
            "waiting",
        ),
        ("DeploymentConfig", TWO, ROLLED | LATE, "failing"),
        (
            "ClusterOperator",
            {},
            says(Available=True, Progressing=False, Upgradeable=False),
            "ready",
        ),
        ("ClusterOperator", {}, says(Available=True, Progressing=True), "waiting"),
        ("IngressController", {}, says(Admitted=True), "waiting"),
        ("Build", {}, {"phase": "Running"}, "waiting"),
        ("ImageStream", {}, {"tags": [says(ImportSuccess=False)]}, "waiting"),
        (
            "Subscription",
            {},
            INSTALLED | says(CatalogSourcesUnhealthy=False, InstallPlanMissing=True),
            "ready",
        ),
        ("Subscription", {}, says(CatalogSourcesUnhealthy=False, ResolutionFailed=True), "failing"),
        ("Subscription", {}, says(CatalogSourcesUnhealthy=True, ResolutionFailed=True), "waiting"),
        ("Subscription", {}, says("RequiresApproval", InstallPlanPending=True), "unverified"),
        ("Subscription", {}, {"state": "UpgradePending"}, "waiting"),
        ("ClusterServiceVersion", {}, {"phase": "InstallReady"}, "waiting"),
        (
            "ClusterServiceVersion",
            {},
            {"phase": "Succeeded", "conditions": [{"phase": "Failed"}]},
            "ready",
        ),
        ("InstallPlan", {}, {"phase": "Failed"} | says(Installed=False), "failing"),
        ("InstallPlan", {}, {"phase": "RequiresApproval"}, "unverified"),
        ("CatalogSource", {}, {"connectionState": {"lastObservedState": "READY"}}, "ready"),
        (
            "CatalogSource",
            {},
            {"connectionState": {"lastObservedState": "TRANSIENT_FAILURE"}},
            "waiting",
        ),
        ("OperatorGroup", {}, {"namespaces": [""]}, "ready"),
    ],
)
def test_verdicts(kind, spec, status, verdict):
    state = judged(kind, spec, status)
    unready = "waiting" if state.patience is Patience.ENDLESS else "failing"
    assert ("ready" if state.ready else "unverified" if state.unverified else unready) == verdict
    assert state.ready or state.message


def test_a_nested_condition_is_quoted_with_its_place():
    state = judged("HTTPRoute", EDGE, {"parents": [NO_BACKEND]})
    assert state.message == "parent edge: ResolvedRefs is False: its own words"


def test_an_object_on_its_way_out_is_not_ready():
    leaving = manifest("v1", "ConfigMap", "a", metadata={"deletionTimestamp": "now"})
    assert readiness(leaving).reason == "Terminating"
