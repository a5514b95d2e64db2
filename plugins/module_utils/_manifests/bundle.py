# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Turn an OLM bundle (registry+v1) into the objects that OLM would make of it.

The names of its roles do not hold the version, as OLM's do, so an upgrade edits them in place.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from .._rules.errors import ApiError, InputError, refuse
from .._rules.objects import Manifest, Object, Ref, dig
from .._task.task import Task
from . import loading
from .bundle_needs import needs_of, olm_only, run_by_olm
from .release import Release
from .service_version import ServiceVersion

_ANNOTATIONS = "metadata/annotations.yaml"
_PREFIX = "operators.operatorframework.io.bundle."
_MADE_FOR = "trimtab/made-for-bundle"
_RBAC = "rbac.authorization.k8s.io"
_ALL = [""]
# OLM adds this when it promotes an operator's rights, so that it can find what it now watches.
_SEES_NAMESPACES = {
    "apiGroups": [""],
    "resources": ["namespaces"],
    "verbs": ["get", "list", "watch"],
}


def is_bundle(path: Path) -> bool:
    try:
        return (path / _ANNOTATIONS).is_file() and (path / "manifests").is_dir()
    except OSError:  # Reading it as manifests says why.
        return False


def render(task: Task, folder: Path, *, can_take_over: bool) -> Release:
    notes = dig(loading.read_document(folder / _ANNOTATIONS), "annotations")
    if (form := dig(notes, f"{_PREFIX}mediatype.v1", default="registry+v1")) != "registry+v1":
        raise InputError(f"{folder}: is a {form} bundle; only registry+v1 can be installed")
    shipped = loading.load(task.module, [str(folder / "manifests")])
    found = [manifest for manifest in shipped if manifest.ref.kind == "ClusterServiceVersion"]
    if len(found) != 1:
        raise InputError(f"{folder}: a bundle has one ClusterServiceVersion, not {len(found)}")
    csv = ServiceVersion(found[0])
    package = str(dig(notes, f"{_PREFIX}package.v1") or csv.name.partition(".")[0])
    home = task.params["namespace"] or csv.suggested_namespace
    if not home:
        raise InputError(f"namespace: say where to install {csv.name}; the bundle suggests none")
    targets = _targets(csv, home, task.params["target_namespaces"])

    others = [_placed(manifest, home) for manifest in shipped if manifest is not found[0]]
    named = {manifest.ref for manifest in others}
    made = [
        *_namespace(task, csv, home, package),
        *(account for account in _accounts(csv, home) if Ref.of(account) not in named),
        *_rights(csv, package, home, targets),
        *_deployments(csv, home, targets),
    ]
    release = Release(others + [Manifest(obj, found[0].origin) for obj in made], csv.version)
    if task.params["state"] == "absent":
        return release
    refuse([*_mode_problems(csv, home, targets), *olm_only(task, folder, csv, release.manifests)])
    if not can_take_over:
        refuse(list(run_by_olm(task, release.manifests)))
    return replace(release, needs=list(needs_of(folder, csv)))


def _targets(csv: ServiceVersion, home: str, given: Sequence[str] | None) -> list[str]:
    if given is None:
        return _ALL if "AllNamespaces" in csv.install_modes else [home]
    return sorted(set(given)) or _ALL


def _mode_problems(csv: ServiceVersion, home: str, targets: Sequence[str]) -> Iterator[str]:
    if "" in targets and targets != _ALL:
        yield "target_namespaces: an empty name stands for all namespaces, so it must be alone"
        return
    needed = {"OwnNamespace"} if home in targets else set()
    if targets == _ALL:
        needed.add("AllNamespaces")
    elif targets != [home]:
        needed.add("MultiNamespace" if len(targets) > 1 else "SingleNamespace")
    for mode in sorted(needed - csv.install_modes):
        yield (
            f"target_namespaces: watching {', '.join(targets) or 'all namespaces'} needs the "
            f"install mode {mode}; {csv.name} has {', '.join(sorted(csv.install_modes)) or 'none'}"
        )


def _placed(manifest: Manifest, home: str) -> Manifest:
    """Bundles often keep the namespace that they were built in. Planning drops a needless one."""
    metadata = manifest.content["metadata"] | {"namespace": home}
    if manifest.ref.kind == "CustomResourceDefinition":
        del metadata["namespace"]
    return Manifest(manifest.content | {"metadata": metadata}, manifest.origin)


def _object(api_version: str, kind: str, name: str, namespace: str = "", **content: Any) -> Object:
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **content}


def _namespace(task: Task, csv: ServiceVersion, home: str, package: str) -> Iterator[Object]:
    """Yield the namespace if it is missing, or was. One that was there stays its owner's."""
    try:
        live = task.client.get(Ref("v1", "Namespace", home))
    except ApiError as error:
        if error.status == 403:
            return
        raise
    if not live or dig(live, "metadata", "annotations", _MADE_FOR) == package:
        template = csv.namespace_template
        namespace = _object("v1", "Namespace", home)
        namespace["metadata"]["annotations"] = template["annotations"] | {_MADE_FOR: package}
        if template["labels"]:
            namespace["metadata"]["labels"] = template["labels"]
        yield namespace


def _accounts(csv: ServiceVersion, home: str) -> Iterator[Object]:
    for name in sorted({*csv.rules("permissions"), *csv.rules("clusterPermissions")} - {"default"}):
        yield _object("v1", "ServiceAccount", name, home)


def _rights(csv: ServiceVersion, package: str, home: str, targets: list[str]) -> Iterator[Object]:
    def grant(account: str, rules: list[Object], namespace: str = "") -> Iterator[Object]:
        name, kind = f"{package}:{home}:{account}", "Role" if namespace else "ClusterRole"
        yield _object(f"{_RBAC}/v1", kind, name, namespace, rules=rules)
        yield _object(
            f"{_RBAC}/v1",
            f"{kind}Binding",
            name,
            namespace,
            roleRef={"apiGroup": _RBAC, "kind": kind, "name": name},
            subjects=[{"kind": "ServiceAccount", "name": account, "namespace": home}],
        )

    everywhere = csv.rules("clusterPermissions")
    for account, rules in csv.rules("permissions").items():
        if targets == _ALL:
            everywhere[account] = [*everywhere.get(account, ()), *rules, _SEES_NAMESPACES]
        else:
            # At home too, whatever it watches: that is where it holds its leader's lease.
            for namespace in sorted({home, *targets}):
                yield from grant(account, rules, namespace)
    for account, rules in everywhere.items():
        yield from grant(account, rules)


def _deployments(csv: ServiceVersion, home: str, targets: Sequence[str]) -> Iterator[Object]:
    group = {"olm.targetNamespaces": ",".join(targets), "olm.operatorNamespace": home}
    for name, labels, spec in csv.deployments():
        metadata = dig(spec, "template", "metadata", default={})
        annotations = csv.annotations | dig(metadata, "annotations", default={}) | group
        template = spec["template"] | {"metadata": metadata | {"annotations": annotations}}
        spec = spec | {"template": template, "revisionHistoryLimit": 1}
        deployment = _object("apps/v1", "Deployment", name, home, spec=spec)
        if labels:
            deployment["metadata"]["labels"] = labels
        yield deployment
