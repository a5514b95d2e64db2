# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Give manifests their address in a cluster, and the form in which they are applied."""

from __future__ import annotations

import base64
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from .._kube.client import Client
from .._rules.errors import UnknownKindError, refuse
from .._rules.objects import CRD, SECRET, Manifest, Object, dig
from .repeats import without_copies

# An exported object carries these, and the server would take them for preconditions.
_SERVER_METADATA = (
    "creationTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
)


def still_served(client: Client, manifests: Sequence[Manifest]) -> list[Manifest]:
    """Prepare manifests for deletion, leaving out the kinds that have gone from the cluster.

    An object outlives its API version, so it is addressed by one that is served. A kind that looks
    misspelt stays in, for `locate` to refuse.
    """

    @cache
    def version_of(api_version: str, kind: str) -> str | None:
        if client.serves(api_version, kind):
            return api_version
        group = api_version.rpartition("/")[0]
        if elsewhere := client.find(group, kind):
            return elsewhere.api_version
        spellings = (each for each in client.kinds_seen() if each.lower() == kind.lower())
        is_misspelt = not group or any(client.find(group, each) for each in spellings)
        return api_version if is_misspelt else None

    return [
        replace(manifest, content={**manifest.content, "apiVersion": version})
        for manifest in manifests
        if (version := version_of(manifest.ref.api_version, manifest.ref.kind))
    ]


def locate(client: Client, manifests: Sequence[Manifest], namespace: str) -> list[Manifest]:
    """Give each manifest the namespace that its kind calls for, and refuse unknown kinds."""
    scopes: dict[tuple[str, str], bool | UnknownKindError] = {
        kind: dig(crd, "spec", "scope") != "Cluster" for kind, crd in defined(manifests).items()
    }
    namespace = namespace or client.default_namespace
    located: dict[tuple[str, ...], Manifest] = {}
    problems = []
    for manifest in manifests:
        kind = (manifest.ref.api_version, manifest.ref.kind)
        if kind not in scopes:
            try:
                scopes[kind] = client.resource(*kind).namespaced
            except UnknownKindError as error:
                scopes[kind] = error
        namespaced = scopes[kind]
        if isinstance(namespaced, UnknownKindError):
            problems.append(f"{manifest}: kind: {namespaced}")
            continue
        placed = _normalized(manifest, (manifest.ref.namespace or namespace) if namespaced else "")
        if (first := located.setdefault(placed.ref.identity, placed)).content != placed.content:
            problems.append(f"{placed}: metadata.name: also defined, differently, in {first}")
    refuse(problems)
    return list(located.values())


def defined(manifests: Sequence[Manifest]) -> dict[tuple[str, str], Object]:
    """Return the CRDs among the manifests, by the apiVersion and kind that they serve."""
    kinds = {}
    for crd in (m.content for m in manifests if m.ref.group_kind == CRD):
        versions = dig(crd, "spec", "versions")
        for version in versions if isinstance(versions, list) else ():
            if dig(version, "served"):
                api_version = f"{dig(crd, 'spec', 'group')}/{dig(version, 'name')}"
                kinds[api_version, str(dig(crd, "spec", "names", "kind"))] = crd
    return kinds


def _normalized(manifest: Manifest, namespace: str) -> Manifest:
    content = {key: value for key, value in manifest.content.items() if key != "status"}
    dropped = (*_SERVER_METADATA, "namespace")
    content["metadata"] = {k: v for k, v in content["metadata"].items() if k not in dropped}
    if namespace:
        content["metadata"]["namespace"] = namespace
    if isinstance(spec := content.get("spec"), dict) and spec.get("replicas", 0) is None:
        # What a template writes for a number that it leaves to an autoscaler.
        content["spec"] = {key: value for key, value in spec.items() if key != "replicas"}
    if manifest.ref.group_kind == SECRET and content.get("stringData"):
        # The server does not track who set stringData's keys, so it would never remove one.
        content["data"] = dict(content.get("data") or {}) | {
            key: base64.b64encode(text.encode()).decode()
            for key, text in content.pop("stringData").items()
        }
    return replace(manifest, content=without_copies(content))
