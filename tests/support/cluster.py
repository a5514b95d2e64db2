"""A small, blocking view of a real cluster, independent of the client under test."""

import json
import os
import subprocess
import uuid
from pathlib import Path

import urllib3
import yaml
from kubernetes import client, config

from support.waiting import eventually

PATCH_TYPES = {
    "merge": "application/merge-patch+json",
    "json": "application/json-patch+json",
    "strategic": "application/strategic-merge-patch+json",
}


class Refused(AssertionError):
    def __init__(self, status, body):
        super().__init__(f"{status}: {body}")
        self.status = status


def unique(prefix):
    return f"{prefix}-{uuid.uuid4().hex[:8]}"


class Cluster:
    def __init__(self, kubeconfig, kubectl):
        self.kubeconfig = Path(kubeconfig)
        self.kubectl_path = Path(kubectl)
        settings = client.Configuration()
        config.load_kube_config(str(kubeconfig), client_configuration=settings)
        self.server = settings.host
        token = next(iter(settings.api_key.values()), None)
        self._headers = {"Authorization": token} if token else {}
        self._http = urllib3.PoolManager(
            ca_certs=settings.ssl_ca_cert,
            cert_file=settings.cert_file,
            key_file=settings.key_file,
            maxsize=8,
            timeout=60,
        )
        self._resources = {}

    @property
    def env(self):
        """The environment for a program that should use this cluster."""
        return {
            **os.environ,
            "KUBECONFIG": str(self.kubeconfig),
            "K8S_AUTH_KUBECONFIG": str(self.kubeconfig),
            "KUBECACHEDIR": str(self.kubeconfig.parent / "kubectl-cache"),
            "PATH": f"{self.kubectl_path.parent}{os.pathsep}{os.environ['PATH']}",
        }

    def kubectl(self, *arguments, input=None, check=True):
        done = subprocess.run(
            [self.kubectl_path, *map(str, arguments)],
            env=self.env,
            input=input,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0 or not check, done.stderr
        return done.stdout

    def request(self, method, path, body=None, content_type="application/json"):
        response = self._http.request(
            method,
            self.server + path,
            body=None if body is None else json.dumps(body),
            headers={**self._headers, "Content-Type": content_type},
        )
        if response.status >= 400:
            raise Refused(response.status, response.data.decode())
        return response.json()

    def path(self, api_version, kind, name=None, namespace=None):
        root = f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
        if (api_version, kind) not in self._resources:
            self._resources[api_version, kind] = eventually(
                lambda: [
                    resource
                    for resource in self.request("GET", root)["resources"]
                    if resource["kind"] == kind and "/" not in resource["name"]
                ],
                timeout=60,
            )[0]
        resource = self._resources[api_version, kind]
        scope = f"/namespaces/{namespace}" if namespace and resource["namespaced"] else ""
        return f"{root}{scope}/{resource['name']}" + (f"/{name}" if name else "")

    def path_of(self, obj, namespace=None):
        metadata = obj["metadata"]
        namespace = metadata.get("namespace", namespace)
        return self.path(obj["apiVersion"], obj["kind"], metadata["name"], namespace)

    def apply(self, obj, namespace=None, manager="tests"):
        """Apply an object on the server side. A CRD is returned once its kind is served."""
        path = f"{self.path_of(obj, namespace)}?fieldManager={manager}&force=true"
        applied = self.request("PATCH", path, obj, "application/apply-patch+yaml")
        if obj["kind"] == "CustomResourceDefinition":
            spec = obj["spec"]
            version = next(each["name"] for each in spec["versions"] if each["served"])
            eventually(lambda: self.list(f"{spec['group']}/{version}", spec["names"]["kind"]) or 1)
        return applied

    def apply_file(self, path, namespace=None):
        documents = yaml.safe_load_all(Path(path).read_text())
        return [self.apply(document, namespace) for document in documents if document]

    def get(self, api_version, kind, name, namespace=None):
        """Return the object, or None if there is none."""
        try:
            return self.request("GET", self.path(api_version, kind, name, namespace))
        except Refused as refusal:
            if refusal.status == 404:
                return None
            raise

    def refresh(self, obj):
        metadata = obj["metadata"]
        return self.get(obj["apiVersion"], obj["kind"], metadata["name"], metadata.get("namespace"))

    def list(self, api_version, kind, namespace=None):
        items = self.request("GET", self.path(api_version, kind, None, namespace))["items"]
        return [{"apiVersion": api_version, "kind": kind, **item} for item in items]

    def patch(self, obj, patch, type="merge", subresource=None):
        path = self.path_of(obj) + (f"/{subresource}" if subresource else "")
        return self.request("PATCH", f"{path}?fieldManager=tests", patch, PATCH_TYPES[type])

    def delete(self, obj):
        return self.request("DELETE", self.path_of(obj))

    def new_namespace(self, labels=None):
        metadata = {"name": unique("test"), "labels": labels or {}}
        self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        return metadata["name"]

    def grant(self, account, rules, namespace=None):
        """Give a service account RBAC rules, in one namespace or everywhere."""
        group, kind = "rbac.authorization.k8s.io", "Role" if namespace else "ClusterRole"
        common = {"apiVersion": f"{group}/v1", "metadata": {"name": unique("grant")}}
        subject = {key: account["metadata"][key] for key in ("name", "namespace")}
        self.apply({**common, "kind": kind, "rules": rules}, namespace)
        binding = {
            "kind": f"{kind}Binding",
            "roleRef": {"apiGroup": group, "kind": kind, "name": common["metadata"]["name"]},
            "subjects": [{"kind": "ServiceAccount", **subject}],
        }
        return self.apply({**common, **binding}, namespace)

    def new_account(self, namespace):
        metadata = {"name": unique("account"), "namespace": namespace}
        return self.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})

    def token(self, account):
        path = f"{self.path_of(account)}/token"
        return self.request("POST", path, {"spec": {}})["status"]["token"]

    def write_kubeconfig(self, path, user=None, **cluster):
        """Write a copy of the kubeconfig with other credentials or other cluster fields."""
        content = yaml.safe_load(self.kubeconfig.read_text())
        content["clusters"][0]["cluster"].update(cluster)
        if user is not None:
            content["users"][0]["user"] = user
        Path(path).write_text(json.dumps(content))
        return Path(path)

    def kubeconfig_for(self, account, path):
        return self.write_kubeconfig(path, {"token": self.token(account)})
