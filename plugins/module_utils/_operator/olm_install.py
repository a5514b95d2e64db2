# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Take over an operator from OLM, which undoes changes while its ClusterServiceVersion exists.

That owns the operator's objects, so it is deleted without its dependents. OLM deletes the cluster
roles that it made all the same, so ours must be there by then.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .._apply.contents import uid_of
from .._apply.installation import Installation
from .._apply.locating import locate
from .._kube.client import Client
from .._manifests.service_version import olm_owners
from .._rules.errors import ApiError, InputError, refuse
from .._rules.objects import Manifest, Object, Ref, dig
from .._task.changes import Change
from .._task.task import Task

# The labellers mark what an older OLM installed.
FIELD_MANAGERS = ("olm", "catalog", "olm-ownership-labeller", "olm-hash-labeller")

_GROUP, _RBAC = "operators.coreos.com", "rbac.authorization.k8s.io"
_CSV, _TARGETS = "ClusterServiceVersion", "olm.targetNamespaces"
# In the order of deletion: each would bring back the next, and the last edits the Deployments.
_CONTROLS = ("Subscription", _CSV, "OperatorCondition")
# What OLM makes for a bundle, but for ConfigMaps and Secrets, which may have gained data.
_DEPENDENTS = (
    (_GROUP, "OperatorCondition"),
    (_RBAC, "Role"),
    (_RBAC, "RoleBinding"),
    ("", "ServiceAccount"),
    ("", "Service"),
    ("policy", "PodDisruptionBudget"),
    ("networking.k8s.io", "NetworkPolicy"),
    ("monitoring.coreos.com", "ServiceMonitor"),
    ("monitoring.coreos.com", "PrometheusRule"),
)


@dataclass(frozen=True)
class OlmInstall:
    """What OLM has of an operator. Making one writes nothing."""

    installation: Installation
    objects: Sequence[Object]

    @classmethod
    def find(
        cls, installation: Installation, manifests: Sequence[Manifest], begun: Sequence[Object]
    ) -> OlmInstall:
        """`begun` is what an unfinished takeover recorded: those objects may have no owner now."""
        task = installation.task
        found = list(task.client.get_existing(map(Ref.of, begun)))
        deployments = [each for each in manifests if each.ref.group_kind == ("apps", "Deployment")]
        workloads = locate(task.client, deployments, installation.namespace)
        live = task.client.get_existing(each.ref for each in workloads)
        run = [Ref.of(obj) for obj in live if olm_owners(task.client, obj)]
        if run and not begun and not task.params["force_conflicts"]:
            raise InputError(f"{run[0]} is run by OLM. To take it over, set force_conflicts")
        try:
            for namespace in sorted({ref.namespace for ref in run}):
                here = [each for each in workloads if each.ref.namespace == namespace]
                found += _in_namespace(task, namespace, here)
            install = cls(installation, list({uid_of(obj): obj for obj in found}.values()))
            for obj in install.controls:
                task.client.delete(Ref.of(obj), dry_run=True)
        except ApiError as error:
            raise InputError(f"Cannot take over from OLM: {error}") from None
        installation.count_in([obj for obj in install.objects if obj["kind"] not in _CONTROLS])
        return install

    @property
    def controls(self) -> list[Object]:
        return [obj for kind in _CONTROLS for obj in self.objects if obj["kind"] == kind]

    def as_recorded(self) -> list[Object]:
        return [
            {
                "apiVersion": ref.api_version,
                "kind": ref.kind,
                "metadata": {"name": ref.name, "namespace": ref.namespace},
            }
            for ref in sorted(map(Ref.of, self.objects))
        ]

    def retire(self) -> None:
        task = self.installation.task
        for obj in self.controls:
            if not task.check_mode:
                self.installation.applier.before_write()
                task.client.delete(Ref.of(obj), uid=uid_of(obj), orphan=obj["kind"] == _CSV)
            task.changes.append(Change(Ref.of(obj), "deleted"))
            self.installation.waiter.until_gone([obj])


def is_a_right(ref: Ref) -> bool:
    return ref.group_kind[0] == _RBAC


def _in_namespace(task: Task, namespace: str, workloads: Sequence[Manifest]) -> list[Object]:
    names = {each.ref.name for each in workloads}
    originals = [
        csv
        for csv in _listed(task.client, _GROUP, _CSV, namespace)
        if not dig(csv, "metadata", "labels", "olm.copiedFrom")
    ]
    ours = [csv for csv in originals if names & _deployments(csv)]  # Two, during OLM's upgrade.
    versions = {csv["metadata"]["name"] for csv in ours}
    subscriptions = [
        each
        for each in _listed(task.client, _GROUP, "Subscription", namespace)
        if versions & {dig(each, "status", key) for key in ("installedCSV", "currentCSV")}
    ]
    others = [csv for csv in originals if csv not in ours]
    refuse(
        [
            f"{Ref.of(csv)}: {why}"
            for csv in ours
            for why in _obstacles(task, csv, workloads, others)
        ]
        + [
            f"{Ref.of(each)}: spec.config would be lost. Put it into the source, and remove it here"
            for each in subscriptions
            if any(dig(each, "spec", "config", default={}).values())
        ]
    )
    uids = set(map(uid_of, ours))
    dependents = [
        obj
        for group, kind in _DEPENDENTS
        for obj in _listed(task.client, group, kind, namespace)
        if (owners := dig(obj, "metadata", "ownerReferences"))
        and all(owner["uid"] in uids for owner in owners)
    ]
    return [*subscriptions, *ours, *dependents]


def _obstacles(
    task: Task, csv: Object, workloads: Sequence[Manifest], others: Sequence[Object]
) -> Iterator[str]:
    for name in sorted(_deployments(csv) - {each.ref.name for each in workloads}):
        yield f"its Deployment {name} is not among the manifests, so it cannot be taken over"
    spec = csv["spec"]
    if dig(spec, "webhookdefinitions") or dig(spec, "apiservicedefinitions", "owned"):
        yield "its webhooks or API services would go with it. Uninstall it from OLM first"
    for other in others:
        if _crds(other, "required") & _crds(csv, "owned"):
            yield f"OLM would install it again for {Ref.of(other)}. Take that over first"
    watched = dig(csv, "metadata", "annotations", _TARGETS)
    path = ("spec", "template", "metadata", "annotations", _TARGETS)
    planned = {dig(each.content, *path) for each in workloads} - {None}
    if watched is not None and task.params["target_namespaces"] is None and planned - {watched}:
        yield f"it watches other namespaces than the default. Set target_namespaces: [{watched}]"


def _deployments(csv: Object) -> set[str]:
    return {each["name"] for each in dig(csv, "spec", "install", "spec", "deployments", default=())}


def _crds(csv: Object, role: str) -> set[str]:
    return {crd["name"] for crd in dig(csv, "spec", "customresourcedefinitions", role, default=())}


def _listed(client: Client, group: str, kind: str, namespace: str) -> Sequence[Object]:
    resource = client.find(group, kind)
    return client.list(resource.api_version, kind, namespace) if resource else []
