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
    "Widget": "example.com/",
}
ROLLED = {"replicas": 2, "updatedReplicas": 2, "availableReplicas": 2}
SPREAD = {"desiredNumberScheduled": 2, "currentNumberScheduled": 2, "numberAvailable": 2}
TWO = {"replicas": 2}
ON_DELETE = {"replicas": 2, "updateStrategy": {"type": "OnDelete"}}
PARTITION = {"replicas": 2, "updateStrategy": {"rollingUpdate": {"partition": 1}}}


def says(reason="", **statuses):
    return {
        "conditions": [{"type": t, "status": str(s), "reason": reason} for t, s in statuses.items()]
    }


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
        ("DaemonSet", ON_DELETE, SPREAD, "failing"),
        ("DaemonSet", {}, {"desiredNumberScheduled": 0}, "failing"),
        ("StatefulSet", ON_DELETE, ROLLED, "ready"),
        ("StatefulSet", ON_DELETE, ROLLED | {"updatedReplicas": 1}, "failing"),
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
        ("Widget", {}, {"conditions": "odd", "phase": ["odd"]}, "ready"),
    ],
)
def test_verdicts(kind, spec, status, verdict):
    obj = manifest(f"{GROUPS[kind]}v1", kind, "a", metadata={"generation": 2}, spec=spec)
    state = readiness(obj | {"status": {"observedGeneration": 2, **status}})
    unready = "waiting" if state.patience is Patience.ENDLESS else "failing"
    assert ("ready" if state.ready else unready) == verdict
    assert state.ready or state.message


def test_an_object_on_its_way_out_is_not_ready():
    leaving = manifest("v1", "ConfigMap", "a", metadata={"deletionTimestamp": "now"})
    assert readiness(leaving).reason == "Terminating"
