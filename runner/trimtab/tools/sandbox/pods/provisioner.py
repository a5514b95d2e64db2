"""Gives claims a volume and load balancers an address. The real controller binds and releases."""

from trimtab.model.objects import Object, annotations, is_deleting, status, uid
from trimtab.tools.sandbox.pods.steps import (
    Step,
    Wait,
    Write,
    address_of,
    moment_of,
    remove,
    report,
)

_DRIVER = "sandbox.trimtab"
_PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"
_HEAD_START = 2  # seconds, in which a volume that the test made itself is bound instead
_COPIED = ("accessModes", "storageClassName", "volumeMode", "volumeAttributesClassName")


def provision(claim: Object, now: float) -> Step:
    metadata, spec = claim["metadata"], claim["spec"]
    if is_deleting(claim) or spec.get("volumeName") or spec.get("selector"):
        return Wait()
    if now < (due := moment_of(metadata["creationTimestamp"]) + _HEAD_START):
        return Wait(due)
    name = f"pvc-{uid(claim)}"
    reference = {key: metadata[key] for key in ("name", "namespace", "uid")}
    volume = {
        "metadata": {"name": name, "annotations": {_PROVISIONED_BY: _DRIVER}},
        "spec": {
            **{key: spec[key] for key in _COPIED if spec.get(key)},
            "capacity": {"storage": spec["resources"]["requests"]["storage"]},
            "claimRef": {"apiVersion": "v1", "kind": "PersistentVolumeClaim", **reference},
            "csi": {"driver": _DRIVER, "volumeHandle": name},
            "persistentVolumeReclaimPolicy": "Delete",
        },
    }
    return Write("POST", "/api/v1/persistentvolumes", volume)


def reclaim(volume: Object) -> Step:
    is_spent = (
        annotations(volume).get(_PROVISIONED_BY) == _DRIVER
        and status(volume).get("phase") == "Released"
        and volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
    )
    return remove("persistentvolumes", volume) if is_spent and not is_deleting(volume) else Wait()


def balance(service: Object) -> Step:
    spec = service["spec"]
    if spec["type"] != "LoadBalancer" or status(service).get("loadBalancer"):
        return Wait()
    address = spec.get("loadBalancerIP") or address_of(service)
    return report("services", service, {"loadBalancer": {"ingress": [{"ip": address}]}})
