"""An OLM bundle in the format registry+v1."""

import copy
import json
import re
from collections.abc import Iterator
from typing import Any

from trimtab.errors import TrimtabError
from trimtab.tools.check.documents import get, mappings, text_at
from trimtab.tools.editing.yaml_text import dump
from trimtab.tools.package.collecting import samples, service_version_base
from trimtab.tools.package.output import as_yaml, named_files
from trimtab.tools.package.release import Release, namespaces_variable
from trimtab.tools.package.rights import Object, RulesByScope, granting, subject

_PREFIX = "operators.operatorframework.io.bundle."
_MODES = ("OwnNamespace", "SingleNamespace", "MultiNamespace", "AllNamespaces")
_TARGETS = {"fieldRef": {"fieldPath": "metadata.annotations['olm.targetNamespaces']"}}
_OLM_INSTALLS = """
    ClusterRole ClusterRoleBinding ConfigMap ConsoleCLIDownload ConsoleLink ConsolePlugin
    ConsoleQuickStart ConsoleYAMLSample CustomResourceDefinition NetworkPolicy PodDisruptionBudget
    PodMonitor PriorityClass PrometheusRule Role RoleBinding Secret Service ServiceAccount
    ServiceMonitor VerticalPodAutoscaler
"""


def bundle_files(release: Release, channel: str) -> dict[str, str]:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", channel, re.ASCII):
        raise TrimtabError(f"--channel: {channel!r} is not a word, such as stable.")
    release = copy.deepcopy(release)
    rights, objects = release.taken_apart()
    account = release.workload.account
    # OLM makes the account. It would widen `permissions` to all namespaces, but not a Role.
    objects = [obj for obj in objects if not _is_account(obj, release)]
    objects += granting(f"{release.name}-own", rights.own, subject(account, ""), "")
    workloads = [release.workload.manifest.content, *(o for o in objects if _is_deployment(o))]
    objects = [obj for obj in objects if not _is_deployment(obj)]
    if problems := list(_misfits(release, objects)):
        raise TrimtabError("\n".join(["Nothing was written.", *problems]))
    for obj in objects:
        _unplace(obj, release.home)

    notes = {
        f"{_PREFIX}mediatype.v1": "registry+v1",
        f"{_PREFIX}manifests.v1": "manifests/",
        f"{_PREFIX}metadata.v1": "metadata/",
        f"{_PREFIX}package.v1": release.name,
        f"{_PREFIX}channels.v1": channel,
        f"{_PREFIX}channel.default.v1": channel,
    }
    labels = "".join(f"LABEL {key}={value}\n" for key, value in notes.items())
    copies = "COPY manifests /manifests/\nCOPY metadata /metadata/\n"
    service_version = _service_version(release, rights, workloads)
    return {
        "Containerfile": f"FROM scratch\n\n{labels}\n{copies}",
        "metadata/annotations.yaml": dump({"annotations": notes}),
        f"manifests/{release.name}.clusterserviceversion.yaml": dump(service_version),
        **{
            f"manifests/{name}": as_yaml(group).removeprefix("---\n")
            for name, group in named_files(objects).items()
        },
    }


def remarks_on(release: Release) -> Iterator[str]:
    for obj in release.taken_apart()[1]:
        has_more = obj.get("imagePullSecrets") or get(obj, "metadata", "annotations")
        if _is_account(obj, release) and has_more:
            yield "OLM makes the service account, without its pull secrets and annotations."
        namespaces = [each.get("namespace") for each in mappings(obj, "subjects")]
        if obj["kind"] == "ClusterRoleBinding" and release.home in namespaces:
            name = obj["metadata"]["name"]
            yield f"The ClusterRoleBinding {name} works only for a bundle in {release.home}."


def _is_account(obj: Object, release: Release) -> bool:
    return (obj["kind"], obj["metadata"]["name"]) == ("ServiceAccount", release.workload.account)


def _is_deployment(obj: Object) -> bool:
    return bool(obj["kind"] == "Deployment")


def _misfits(release: Release, objects: list[Object]) -> Iterator[str]:
    remedy = "Take it out of the kustomization, or use --chart or --manifests."
    if release.workload.manifest.kind != "Deployment":
        yield f"OLM runs only Deployments, and the operator is a {release.workload.manifest.kind}."
    for obj in objects:
        name = f"the {obj['kind']} {obj['metadata']['name']}"
        if obj["kind"] not in _OLM_INSTALLS.split():
            yield f"OLM does not install {name}, nor any of its kind. {remedy}"
        elif text_at(obj, "metadata", "namespace") not in ("", release.home):
            yield f"OLM installs into one namespace, and {name} is in another. {remedy}"


def _unplace(obj: Object, home: str) -> None:
    """Whoever installs a bundle chooses the namespace. A RoleBinding's subjects default to it."""
    obj["metadata"].pop("namespace", None)
    for each in mappings(obj, "subjects") if obj["kind"] == "RoleBinding" else ():
        if each.get("namespace") == home:
            del each["namespace"]


def _service_version(release: Release, rights: RulesByScope, workloads: list[Object]) -> Object:
    base, container = service_version_base(), release.workload.container
    spec = base.get("spec") or {}
    variables = mappings(container, "env")
    follows_olm = release.is_cluster_wide or any(v.get("valueFrom") == _TARGETS for v in variables)
    modes = set(_MODES if follows_olm else _MODES[:1])
    if stated := list(mappings(spec, "installModes")):
        modes = modes & {text_at(each, "type") for each in stated if each.get("supported")} or modes
    namespaces_variable(container)["valueFrom"] = _TARGETS
    if release.home and release.settings.leader_election_namespace == release.home:
        container["args"] = [*container.get("args", ()), "--leader-election-namespace="]

    account = release.workload.account
    install = {
        # Even without rules: this entry is what makes OLM create the account.
        "permissions": [{"serviceAccountName": account, "rules": rights.watched}],
        "clusterPermissions": [{"serviceAccountName": account, "rules": rights.cluster}],
        "deployments": [*map(_deployment, workloads)],
    }
    if not rights.cluster:
        del install["clusterPermissions"]
    notes = {"capabilities": "Basic Install"}
    notes |= {"operatorframework.io/suggested-namespace": release.home} if release.home else {}
    notes |= get(base, "metadata", "annotations") or {}
    notes["containerImage"] = container["image"]
    if (examples := list(samples(release.crds))) or "alm-examples" not in notes:
        notes["alm-examples"] = json.dumps(examples, indent=2, ensure_ascii=False)
    name = f"{release.name}.v{release.version}".lower().replace("+", "-")
    labels = {"labels": found} if (found := get(base, "metadata", "labels")) else {}
    owned = [entry for crd in release.crds for entry in _owned(crd, spec)]
    return {
        "apiVersion": "operators.coreos.com/v1alpha1",
        "kind": "ClusterServiceVersion",
        "metadata": {"name": name, **labels, "annotations": notes},
        "spec": {
            "displayName": release.name.replace("-", " ").title(),
            "description": f"The operator for {', '.join(release.kinds)}.",
            "provider": {"name": release.name},
            **spec,
            "version": release.version,
            "installModes": [{"type": mode, "supported": mode in modes} for mode in _MODES],
            "customresourcedefinitions": (spec.get("customresourcedefinitions") or {})
            | {"owned": owned},
            "install": {"strategy": "deployment", "spec": install},
        },
    }


def _deployment(obj: Object) -> Object:
    labels = {"label": found} if (found := get(obj, "metadata", "labels")) else {}
    return {"name": obj["metadata"]["name"], **labels, "spec": obj["spec"]}


def _owned(crd: Object, base: Any) -> Iterator[Object]:
    name, kind = crd["metadata"]["name"], text_at(crd, "spec", "names", "kind")
    written = [
        e for e in mappings(base, "customresourcedefinitions", "owned") if e.get("name") == name
    ]
    for version in mappings(crd, "spec", "versions"):
        description = text_at(version, "schema", "openAPIV3Schema", "description")
        own = next((each for each in written if each.get("version") == version["name"]), {})
        entry = {"name": name, "kind": kind, "version": version["name"]}
        yield entry | {"displayName": kind, "description": description or kind} | own | entry
