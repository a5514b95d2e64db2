"""What a kustomization does to manifests, as far as it bears on the checks."""

import copy
import re
from dataclasses import dataclass, field
from typing import Any

import jsonpatch

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.selectors import Selector
from trimtab.tools.check.documents import get, mappings, text_at

# Kubernetes merges these lists by name. It replaces the others that matter here.
_MERGED_LISTS = ("containers", "env")


@dataclass(eq=False)
class Manifest:
    content: dict[Any, Any]
    names: list[str] = field(init=False)
    """Each name that it has had. Kustomize lets a reference use any of them."""
    namespace: str = field(init=False)

    def __post_init__(self) -> None:
        self.names = [text_at(self.content, "metadata", "name")]
        self.namespace = text_at(self.content, "metadata", "namespace")

    @property
    def kind(self) -> str:
        return text_at(self.content, "kind")


def rename(manifests: list[Manifest], prefix: str, suffix: str) -> None:
    for manifest in manifests:
        manifest.names.append(prefix + manifest.names[-1] + suffix)


def move(manifests: list[Manifest], namespace: str) -> None:
    accounts = {name for m in manifests if m.kind == "ServiceAccount" for name in m.names}
    for manifest in manifests:
        manifest.namespace = namespace
        for subject in mappings(manifest.content, "subjects"):
            if text_at(subject, "name") in {*accounts, "default"}:
                subject["namespace"] = namespace


def apply(patch: Any, target: Any, manifests: list[Manifest]) -> bool:
    """Apply a JSON Patch or a strategic merge patch in place. Say whether that went well."""
    if not isinstance(target, dict):
        name = re.escape(text_at(patch, "metadata", "name"))
        target = {"kind": text_at(patch, "kind"), "name": name}
    try:
        chosen = [manifest for manifest in manifests if _is_target(manifest, target)]
        for manifest in chosen:
            if isinstance(patch, list):
                manifest.content = jsonpatch.apply_patch(manifest.content, copy.deepcopy(patch))
            elif get(patch, "$patch") == "delete":
                manifests.remove(manifest)
            else:
                manifest.content = _merged(manifest.content, patch) | {"kind": manifest.kind}
    except (
        jsonpatch.JsonPatchException,
        jsonpatch.JsonPointerException,
        re.error,
        RecursionError,
        TypeError,
        ValueError,
    ):
        return False
    return bool(chosen) and not target.get("annotationSelector")


def _is_target(manifest: Manifest, target: dict[Any, Any]) -> bool:
    labels = get(manifest.content, "metadata", "labels")
    return bool(
        re.fullmatch(text_at(target, "kind") or ".*", manifest.kind)
        and any(re.fullmatch(text_at(target, "name") or ".*", name) for name in manifest.names)
        and Selector.parse(text_at(target, "labelSelector")).matches(
            labels if isinstance(labels, dict) else {}
        )
    )


def _merged(base: Any, patch: Any, key: str = "") -> Any:
    if isinstance(base, dict) and isinstance(patch, dict) and patch.get("$patch") != "replace":
        # The patch's own keys come first, so that a finding points at the file that set the value.
        changed = {name: _merged(base.get(name), value, name) for name, value in patch.items()}
        kept = {name: value for name, value in base.items() if name not in changed}
        return {name: value for name, value in (changed | kept).items() if value is not None}
    if key in _MERGED_LISTS and isinstance(base, list) and isinstance(patch, list):
        by_name = {text_at(item, "name"): item for item in base}
        for item in patch:
            by_name[text_at(item, "name")] = _merged(by_name.get(text_at(item, "name")), item)
        return [item for item in by_name.values() if get(item, "$patch") != "delete"]
    return patch
