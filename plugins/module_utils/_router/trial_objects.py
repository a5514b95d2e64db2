# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a trial is made of: the new revision, less all that could draw traffic or leave a trace."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

from .._rules.objects import Object, Ref, dig
from .._task.changes import Change
from . import manifests
from .model import MANAGED_BY, Workload

TRIAL_OF = "trimtab/trial-of"
LIFE_SECONDS = 40
"""How long the pod may outlive the last sign of the run."""
_PROBES = ("startupProbe", "livenessProbe", "readinessProbe")
_SECRET_REFERENCES = ("secret", "secretRef", "secretKeyRef")


def rights_refs(name: str, namespace: str) -> list[Ref]:
    return manifests.rights_refs(f"{manifests.role_name(name, namespace)}:trial")


class TrialObjects:
    def __init__(
        self, workload: Workload, name: str, live: Object, changes: Mapping[Ref, Change]
    ) -> None:
        self.name, self._workload, self._router = name, workload, workload.router
        self._live, self._changes = live, changes
        # The server's forecast also has the fields that others have set.
        change = changes.get(Ref.of(live))
        self._revision: Object = (change and change.current) or live
        account = dig(self._revision, "spec", "template", "spec", "serviceAccountName")
        self.router_account = Ref(
            "v1", "ServiceAccount", account or "default", self._router.namespace
        )

    def job_and_needs(
        self, account: Object | None, services: Sequence[Object]
    ) -> tuple[Object, list[Object]]:
        """Return the Job, suspended, and what its pod needs.

        `account` is the router's, if it exists, and `services` are all those of the namespace.
        """
        template = self._template(services)
        pod = template["spec"]
        needs = self._new_secrets(pod)
        is_muted = self._router.program.prepare_trial(pod["containers"][0])
        # The router's own account is the truer test, since others may have granted it more.
        if has_own_account := not (is_muted and account):
            pod["serviceAccountName"] = pod["serviceAccount"] = self.name
            pulling = {"imagePullSecrets": dig(account, "imagePullSecrets", default=[])}
            needs.append(self._object("v1", "ServiceAccount", **pulling))
        if has_own_account or any(ref.kind.startswith("ClusterRole") for ref in self._changes):
            rules = [r for r in manifests.rules(self._workload) if "update" not in r["verbs"]]
            role = rights_refs(self._router.name, self._router.namespace)[0].name
            needs += manifests.grant(self._router, role, rules, pod.get("serviceAccountName"))
        spec = {
            "suspend": True,
            "activeDeadlineSeconds": LIFE_SECONDS,
            "ttlSecondsAfterFinished": 5,
            "template": template,
        }
        return self._object("batch/v1", "Job", spec=spec), needs

    def canary(self, host: str) -> list[Object]:
        """Return a way through the pod to its own health check, which no network policy blocks."""
        port = {"name": "stats", "port": self._workload.ports["stats"].container}
        spec = {
            "clusterIP": "None",
            "publishNotReadyAddresses": True,
            "selector": {"job-name": self.name},
            "ports": [port],
        }
        route = self._router.program.canary(self._workload, self.name, host, self.name)
        return [self._object("v1", "Service", spec=spec), route]

    def owned(self, obj: Object, job: Object) -> Object:
        """Return the object with its owner: the Job, or for the Job itself the Deployment."""
        if not Ref.of(obj).namespace:
            return obj
        owner = job or self._live
        reference = {key: owner[key] for key in ("apiVersion", "kind")}
        reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
        return obj | {"metadata": obj["metadata"] | {"ownerReferences": [reference]}}

    def _object(self, api_version: str, kind: str, suffix: str = "", **fields: Any) -> Object:
        labels = {TRIAL_OF: self._router.name, **MANAGED_BY}
        header = {"name": self.name + suffix, "namespace": self._router.namespace, "labels": labels}
        return {"apiVersion": api_version, "kind": kind, "metadata": header, **fields}

    def _template(self, services: Sequence[Object]) -> Object:
        template: Object = deepcopy(self._revision["spec"]["template"])
        pod, header = template["spec"], template["metadata"]
        # Labels that nothing selects on for traffic stay, since network policies may need them.
        selectors = [dig(each, "spec", "selector", default={}) for each in services]
        selectors.append(dig(self._revision, "spec", "selector", "matchLabels", default={}))
        selecting = {key for selector in selectors for key in selector}
        labels = {key: value for key, value in header["labels"].items() if key not in selecting}
        if (pod.get("affinity") or {}).pop("podAntiAffinity", None):
            labels = {}  # The running pods would repel it.
        header["labels"] = labels | {TRIAL_OF: self._router.name}
        pod.pop("topologySpreadConstraints", None)
        pod.pop("readinessGates", None)  # They wait for load balancers, which never hear of it.
        pod |= {
            "hostNetwork": False,
            "restartPolicy": "OnFailure",
            "terminationGracePeriodSeconds": 1,
        }
        for container in (*pod["containers"], *pod.get("initContainers", ())):
            for port in container.get("ports") or ():
                port.pop("hostPort", None)
                port.pop("hostIP", None)
            for probe in _PROBES:  # `localhost` would be the node, and so the running router.
                for handler in ("httpGet", "tcpSocket"):
                    dig(container, probe, handler, default={}).pop("host", None)
        return template

    def _new_secrets(self, pod: Object) -> list[Object]:
        """Point the pod at copies of the Secrets that are about to change, and return those."""
        copies = []
        for ref, change in self._changes.items():
            if ref.kind == "Secret" and (new := change.current):
                suffix = ref.name.removeprefix(self._router.name)
                copies.append(self._object("v1", "Secret", suffix, data=new["data"]))
                _redirect(pod, ref.name, self.name + suffix)
        return copies


def _redirect(value: Any, old: str, new: str) -> None:
    """Replace the name of a Secret wherever a part of a pod refers to it."""
    if isinstance(value, list):
        for item in value:
            _redirect(item, old, new)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key in _SECRET_REFERENCES:
                item.update({f: new for f in ("name", "secretName") if item.get(f) == old})
            else:
                _redirect(item, old, new)
