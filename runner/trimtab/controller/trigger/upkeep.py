"""Tells drift from the upkeep that a cluster does on every object as a matter of course."""

import re

from trimtab.model import objects, steering
from trimtab.model.finalizer_mark import MARK
from trimtab.model.objects import GVK, Object

_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)? ?(Z|[+-]\d\d:?\d\d)?")
_PLATFORM_ANNOTATIONS = (
    MARK,
    "cni.projectcalico.org/",
    "k8s.ovn.org/",
    "k8s.v1.cni.cncf.io/",
    "pv.kubernetes.io/",
    "volume.beta.kubernetes.io/storage-provisioner",
    "volume.kubernetes.io/",
)
# Steps on the way to ready, which starts the one run. And a Lease's heartbeat.
_FILLED_IN = {
    "Pod": "nodeName",
    "PersistentVolumeClaim": "volumeName",
    "Lease.coordination.k8s.io": "renewTime",
}
_NODE_LABELS = "topology.kubernetes.io/"  # copied to a pod when it is scheduled


def has_drifted(gvk: GVK, before: Object, after: Object) -> bool:
    lost_finalizers = set(objects.finalizers(before)) - set(objects.finalizers(after))
    if lost_finalizers and not objects.is_deleting(after):
        return True
    return _authored(gvk, before) != _authored(gvk, after)


def _authored(gvk: GVK, obj: Object) -> Object:
    metadata = {
        "deleting": objects.is_deleting(obj),
        "labels": {
            key: value
            for key, value in objects.labels(obj).items()
            if not (gvk.group_kind == "Pod" and key.startswith(_NODE_LABELS))
        },
        "annotations": {
            key: value
            for key, value in objects.annotations(steering.unsteered(obj)).items()
            if not (key.startswith(_PLATFORM_ANNOTATIONS) or _TIMESTAMP.fullmatch(value))
        },
    }
    content = obj | {"metadata": metadata}
    if filled := _FILLED_IN.get(gvk.group_kind):
        content["spec"] = {**(obj.get("spec") or {}), filled: None}
    return content
