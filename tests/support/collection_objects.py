"""Small manifests for the collection's tests, and a stand-in for the kubelet on the sandbox."""

import contextlib
import threading

import yaml

from support.cluster import Refused


def manifest(api_version, kind, name, namespace=None, /, **content):
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    metadata |= content.pop("metadata", {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **content}


def config_map(name, namespace=None, /, **data):
    return manifest("v1", "ConfigMap", name, namespace, data=data or {"key": "value"})


def pod_template(name, pod=None, **container):
    containers = [{"name": "main", "image": "localhost/app:1", **container}]
    spec = {"containers": containers, "terminationGracePeriodSeconds": 0, **(pod or {})}
    return {"metadata": {"labels": {"app": name}}, "spec": spec}


def workload(name, namespace=None, /, kind="Deployment", spec=None, pod=None, **container):
    template = pod_template(name, pod, **container)
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template, **(spec or {})}
    return manifest("apps/v1", kind, name, namespace, spec=spec)


def job(name, namespace=None, /, **container):
    template = pod_template(name, {"restartPolicy": "Never"}, **container)
    spec = {"backoffLimit": 0, "template": template}
    return manifest("batch/v1", "Job", name, namespace, spec=spec)


def crd(group, versions=("v1",), scope="Namespaced", spec=None, status=None):
    """The kind Widget. The last version is the stored one."""
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    properties = {
        part: {"type": "object", "properties": fields} if fields else anything
        for part, fields in (("spec", spec), ("status", status))
    }
    served = [
        {
            "name": version,
            "served": True,
            "storage": version == versions[-1],
            "subresources": {"status": {}},
            "schema": {"openAPIV3Schema": {"type": "object", "properties": properties}},
        }
        for version in versions
    ]
    names = {"kind": "Widget", "plural": "widgets"}
    definition = {"group": group, "scope": scope, "names": names, "versions": served}
    kind = "CustomResourceDefinition"
    return manifest("apiextensions.k8s.io/v1", kind, f"widgets.{group}", spec=definition)


def widget(group, name, namespace=None, /, **content):
    return manifest(f"{group}/v1", "Widget", name, namespace, **content)


def write_files(folder, files):
    """Write {name: [documents]} below a folder, and return the folder."""
    for name, documents in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(yaml.safe_dump_all(documents))
    return folder


@contextlib.contextmanager
def meanwhile(action):
    """Call `action` over and over in another thread, as a controller would."""
    stop, errors = threading.Event(), []

    def loop():
        while not stop.wait(0.05):
            try:
                action()
            except Refused as refusal:
                if refusal.status not in (404, 409):
                    errors.append(refusal)
            except Exception as error:
                errors.append(error)

    thread = threading.Thread(target=loop)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
    assert not errors


def mark_pods_ready(cluster, namespace):
    ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    for pod in cluster.list("v1", "Pod", namespace):
        if pod["status"]["phase"] == "Pending":
            cluster.patch(pod, {"status": ready}, subresource="status")


def claim(name, namespace=None, /, size="1Gi", **metadata):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
    return manifest("v1", "PersistentVolumeClaim", name, namespace, spec=spec, metadata=metadata)


def secret(name, namespace=None, /, **values):
    return manifest("v1", "Secret", name, namespace, stringData=values)


def service(name, namespace=None, /, **spec):
    spec = {"selector": {"app": name}, "ports": [{"port": 80}], **spec}
    return manifest("v1", "Service", name, namespace, spec=spec)


def owned_by(owner, **more):
    """Metadata that names a live object as the owner."""
    identity = {key: owner["metadata"][key] for key in ("name", "uid")}
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], **identity, **more}
    return {"ownerReferences": [reference]}


def with_metadata(obj, **metadata):
    return {**obj, "metadata": obj["metadata"] | metadata}
