# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Recovers what was applied before an update, from the server's own record of who set what."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

from .._apply.changes import Change
from .._rules.objects import Object, Ref, dig


def earlier_manifests(changes: Sequence[Change], manager: str) -> list[Object]:
    """Return manifests that undo these updates, and leave other managers' fields alone."""
    manifests = []
    for change in changes:
        if change.action == "updated" and (fields := _fields(change.previous, manager)):
            manifests.append(_with_identity(_picked(change.previous, fields), change.ref))
    return manifests


def _fields(obj: Object | None, manager: str) -> Mapping[str, Any] | None:
    for entry in dig(obj, "metadata", "managedFields", default=()):
        if (entry["manager"], entry["operation"]) == (manager, "Apply"):
            fields: Mapping[str, Any] = entry["fieldsV1"]
            return fields
    return None


def _with_identity(manifest: Object, ref: Ref) -> Object:
    identity = {"name": ref.name} | ({"namespace": ref.namespace} if ref.namespace else {})
    header = {"apiVersion": ref.api_version, "kind": ref.kind}
    return {**manifest, **header, "metadata": manifest.get("metadata", {}) | identity}


def _picked(value: Any, fields: Mapping[str, Any]) -> Any:
    """Keep the parts of a value that a field set names. One with no members owns all of it."""
    if not fields:
        return value
    if isinstance(value, dict):
        return {k: _picked(v, fields[f"f:{k}"]) for k, v in value.items() if f"f:{k}" in fields}
    if isinstance(value, list):
        return [
            _picked(item, members)
            for item in value
            for name, members in fields.items()
            if _names_item(name, item)
        ]
    return value


def _names_item(name: str, item: Any) -> bool:
    if name.startswith("k:"):
        return all(dig(item, key) == value for key, value in json.loads(name[2:]).items())
    return name.startswith("v:") and json.loads(name[2:]) == item
