"""The status that Kubernetes' own controllers would give an object, if all went well. Pure.

Without it a role would wait for a rollout that no one has begun.
"""

from collections.abc import Callable

from trimtab.model import objects
from trimtab.model.objects import Object


def settled(group_kind: str, obj: Object, now: str) -> Object | None:
    """Return None for a kind whose future is not known."""
    if not (rule := _RULES.get(group_kind)):
        return None
    status, reached = rule(obj, obj.get("spec") or {})
    conditions = [
        {"type": name, "status": "True", "reason": reason, "lastTransitionTime": now}
        for name, reason in reached.items()
    ]
    return obj | {"status": status | ({"conditions": conditions} if conditions else {})}


def replica_set_of(deployment: Object, version: str, now: str) -> Object:
    """Helm looks for it to tell whether a Deployment is ready."""
    metadata, spec = deployment["metadata"], deployment["spec"]
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "controller": True}
    return {
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "metadata": {
            "name": f"{metadata['name']}-planned",
            "namespace": metadata["namespace"],
            "uid": f"{metadata['uid']}-planned",
            "resourceVersion": version,
            "generation": 1,
            "creationTimestamp": now,
            "labels": spec["template"].get("metadata", {}).get("labels", {}),
            "ownerReferences": [owner | {key: metadata[key] for key in ("name", "uid")}],
        },
        "spec": {key: spec[key] for key in ("replicas", "selector", "template") if key in spec},
    }


_Outcome = tuple[Object, dict[str, str]]
"""A status, and the reasons of its conditions by their types."""


def _replicas(obj: Object, count: int, *fields: str) -> Object:
    counts = dict.fromkeys(("replicas", "readyReplicas", "availableReplicas", *fields), count)
    return {"observedGeneration": objects.generation(obj), **(counts if count else {})}


def _replica_set(obj: Object, spec: Object) -> _Outcome:
    return {"replicas": 0} | _replicas(obj, spec.get("replicas", 1), "fullyLabeledReplicas"), {}


def _deployment(obj: Object, spec: Object) -> _Outcome:
    reached = {"Available": "MinimumReplicasAvailable", "Progressing": "NewReplicaSetAvailable"}
    return _replicas(obj, spec.get("replicas", 1), "updatedReplicas"), reached


def _stateful_set(obj: Object, spec: Object) -> _Outcome:
    status = _replicas(obj, spec.get("replicas", 1), "updatedReplicas", "currentReplicas")
    revision = objects.status(obj).get("updateRevision", obj["metadata"]["name"])
    return {"replicas": 0, "currentRevision": revision, "updateRevision": revision} | status, {}


def _daemon_set(obj: Object, _spec: Object) -> _Outcome:
    fields = ("desiredNumberScheduled", "currentNumberScheduled", "updatedNumberScheduled")
    count = objects.status(obj).get("desiredNumberScheduled") or 1
    status = dict.fromkeys((*fields, "numberReady", "numberAvailable"), count)
    return status | {"numberMisscheduled": 0, "observedGeneration": objects.generation(obj)}, {}


def _job(obj: Object, spec: Object) -> _Outcome:
    if spec.get("suspend"):
        return {}, {"Suspended": "JobSuspended"}
    began = obj["metadata"].get("creationTimestamp")
    status = {"succeeded": spec.get("completions", 1), "startTime": began, "completionTime": began}
    return status, {"Complete": "CompletionsReached"}


def _pod(_obj: Object, spec: Object) -> _Outcome:
    containers = [
        {"name": each["name"], "image": each.get("image"), "ready": True, "restartCount": 0}
        for each in spec.get("containers", ())
    ]
    phase = "Running" if spec.get("restartPolicy", "Always") == "Always" else "Succeeded"
    reached = dict.fromkeys(("PodScheduled", "Initialized", "ContainersReady", "Ready"), "")
    return {"phase": phase, "containerStatuses": containers}, reached


def _claim(_obj: Object, spec: Object) -> _Outcome:
    capacity = spec.get("resources", {}).get("requests", {})
    return {"phase": "Bound", "accessModes": spec.get("accessModes"), "capacity": capacity}, {}


def _definition(obj: Object, spec: Object) -> _Outcome:
    reached = {"NamesAccepted": "NoConflicts", "Established": "InitialNamesAccepted"}
    return objects.status(obj) | {"acceptedNames": spec["names"]}, reached


_RULES: dict[str, Callable[[Object, Object], _Outcome]] = {
    "CustomResourceDefinition.apiextensions.k8s.io": _definition,
    "DaemonSet.apps": _daemon_set,
    "Deployment.apps": _deployment,
    "Job.batch": _job,
    "PersistentVolumeClaim": _claim,
    "Pod": _pod,
    "ReplicaSet.apps": _replica_set,
    "ReplicationController": _replica_set,
    "StatefulSet.apps": _stateful_set,
}
