# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a bundle asks of OLM and of the cluster, beyond the objects that it is made of."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from .._rules.objects import CRD, Manifest, Ref, dig
from .._task.task import Task
from .loading import read_document
from .release import Need
from .service_version import ServiceVersion, entries, field, olm_owners

_KIND_TYPES = ("olm.gvk", "olm.gvk.required")


def olm_only(
    task: Task, folder: Path, csv: ServiceVersion, manifests: Sequence[Manifest]
) -> Iterator[str]:
    """Yield each reason why the bundle would not work if its objects were simply applied."""
    for hook, place in csv.entries("spec.webhookdefinitions"):
        name = dig(hook, "generateName") or dig(hook, "deploymentName")
        kind = dig(hook, "type", default="webhook")
        yield f"{place[:-1]}: the {kind} {name} needs OLM, which issues its certificate"
    for service, place in csv.entries("spec.apiservicedefinitions.owned"):
        name = f"{dig(service, 'version')}.{dig(service, 'group')}"
        yield f"{place[:-1]}: the APIService {name} needs OLM, which issues its certificate"
    for type_, value, place in _dependencies(folder, csv):
        if type_ not in _KIND_TYPES:
            keys = ("packageName", "version", "versionRange", "label", "failureMessage")
            name = " ".join(str(dig(value, key)) for key in keys if dig(value, key))
            yield f"{place[:-1]}: the dependency {name} ({type_}) needs OLM, which resolves it"
    shipped = {manifest.ref.name for manifest in manifests if manifest.ref.group_kind == CRD}
    for crd, place in csv.entries("spec.customresourcedefinitions.owned"):
        if (name := field(crd, "name", str, place, required=True)) not in shipped:
            yield f"{place[:-1]}: the bundle lacks its own CRD {name}"
    if least := dig(csv.content, "spec", "minKubeVersion"):
        actual = task.client.request("GET", "/version")["gitVersion"]
        if _numbers(actual) < _numbers(str(least)):
            yield f"{csv.place}spec.minKubeVersion: needs Kubernetes {least}, not {actual}"


def needs_of(folder: Path, csv: ServiceVersion) -> Iterator[Need]:
    """Yield the kinds that something else must provide."""

    def need(entry: Any, group: str, place: str) -> Need:
        version, kind = (
            field(entry, key, str, place, required=True) for key in ("version", "kind")
        )
        return Need(f"{group}/{version}" if group else version, kind, place[:-1])

    for entry, place in csv.entries("spec.customresourcedefinitions.required"):
        yield need(entry, field(entry, "name", str, place).partition(".")[2], place)
    for path in ("spec.apiservicedefinitions.required", "spec.nativeAPIs"):
        for entry, place in csv.entries(path):
            yield need(entry, field(entry, "group", str, place), place)
    for type_, value, place in _dependencies(folder, csv):
        if type_ in _KIND_TYPES:
            yield need(value, field(value, "group", str, place), place)


def _dependencies(folder: Path, csv: ServiceVersion) -> Iterator[tuple[str, Any, str]]:
    """Yield the type, the value and the place of each. Some are written as properties."""
    documents = [({"properties": csv.embedded("olm.properties")}, f"{csv.place}olm.")]
    for path in sorted((folder / "metadata").glob("*.y*ml")):
        documents.append((read_document(path), f"{path}: "))
    for document, source in documents:
        for section in ("dependencies", "properties"):
            for entry, place in entries(document, section, source):
                type_ = field(entry, "type", str, place, required=True)
                if section == "dependencies" or type_.endswith((".required", ".constraint")):
                    yield type_, entry.get("value"), place


def run_by_olm(task: Task, manifests: Sequence[Manifest]) -> Iterator[str]:
    """OLM would undo each change, and later delete the Deployment along with its owner."""
    for live in task.client.get_existing(m.ref for m in manifests if m.ref.kind == "Deployment"):
        if olm_owners(task.client, live):
            yield f"{Ref.of(live)} is run by OLM. Take it over with trimtab.k8s.operator"


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]
