"""Chooses the objects of a project that are part of its operator."""

import copy
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from trimtab.tools.check import documents, rbac
from trimtab.tools.check.crds import crd_of
from trimtab.tools.check.documents import get, mappings, place_of, text_at
from trimtab.tools.check.kustomize.origins import ORIGIN
from trimtab.tools.check.manifests import Manifest, objects_in
from trimtab.tools.check.reading import Project
from trimtab.tools.check.workload import Workload
from trimtab.tools.generate.merging import ANNOTATION
from trimtab.tools.package.rights import Object

_SAMPLES = ("sample*.y*ml", "config/samples/*.y*ml", "deploy/crds/*.y*ml", "deploy/samples/*.y*ml")
_BASES = ("config/manifests/bases", "config")


def shipped(project: Project, workload: Workload) -> list[Manifest]:
    """Return copies, in which nothing tells of the project's files."""
    manifests = project.manifests
    chosen = (
        manifests.deployed if manifests.is_kustomized else _around(workload, manifests.deployed)
    )
    crds = [crd_of(watch, manifests.crds) for watch, _ in project.watches.entries]
    unique: dict[tuple[str, str, str], Manifest] = {}
    for manifest in [*chosen, *map(Manifest, filter(None, crds))]:
        unique.setdefault((manifest.kind, manifest.namespace, manifest.name), manifest)
    # A sample beside the Deployment is no part of the operator.
    is_sample = partial(_is_sample, crds=[] if manifests.is_kustomized else manifests.crds)
    found = [Manifest(_cleaned(each.content)) for each in unique.values() if not is_sample(each)]
    return sorted(found, key=lambda m: m.kind not in ("Namespace", "CustomResourceDefinition"))


def _around(workload: Workload, manifests: list[Manifest]) -> Iterator[Manifest]:
    """Without a kustomization: the Deployment's folder, and its account's roles anywhere."""
    folder = place_of(workload.manifest.content).file.parent
    beside = [each for each in manifests if place_of(each.content).file.parent == folder]
    for manifest in beside:
        is_twin = (manifest.kind, manifest.name) == (workload.manifest.kind, workload.manifest.name)
        if manifest.name and not is_twin and manifest.kind != "ClusterServiceVersion":
            yield manifest
    yield from (m for m in manifests if (m.kind, m.name) == ("ServiceAccount", workload.account))
    for grant in rbac.rights_of(workload, manifests).grants:
        yield from (grant.role, grant.binding)
    yield workload.manifest


def _is_sample(manifest: Manifest, crds: list[Manifest]) -> bool:
    return any(_is_defined_by(manifest.content, crd.content) for crd in crds)


def _cleaned(original: Object) -> Object:
    content = copy.deepcopy(original)
    if isinstance(notes := get(content, "metadata", "annotations"), dict):
        for key in (ORIGIN, ANNOTATION):
            notes.pop(key, None)
        if not notes:
            del content["metadata"]["annotations"]
    return content


def _is_defined_by(obj: Object, crd: Object) -> bool:
    names = text_at(crd, "spec", "group"), text_at(crd, "spec", "names", "kind")
    return (text_at(obj, "apiVersion").rpartition("/")[0], obj.get("kind")) == names


def samples(crds: list[Object]) -> Iterator[Object]:
    """Yield the first sample of each version that a CRD serves."""
    files = [file for pattern in _SAMPLES for file in sorted(Path().glob(pattern))]
    found = [m.content for file in files for m in objects_in(documents.read_manifests(file))]
    for crd in crds:
        own = [each for each in found if _is_defined_by(each, crd)]
        for version in (v["name"] for v in mappings(crd, "spec", "versions") if v.get("served")):
            yield from [each for each in own if each["apiVersion"].endswith(f"/{version}")][:1]


def service_version_base() -> dict[str, Any]:
    """Return the hand-written part of the ClusterServiceVersion, where operator-sdk keeps it."""
    files = (f for base in _BASES for f in sorted(Path(base).glob("*clusterserviceversion.y*ml")))
    contents = (each for file in files for each in documents.read_manifests(file))
    return next((each for each in contents if isinstance(each, dict)), {})
