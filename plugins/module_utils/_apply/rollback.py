# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Recovers what was applied before an update, from the server's own record of who set what."""

from __future__ import annotations

from collections.abc import Sequence

from .._rules.objects import Object, Ref
from .._task.changes import Change
from .fields import applied_by, as_tree, picked


def earlier_manifests(changes: Sequence[Change], manager: str) -> list[Object]:
    """Return manifests that undo these updates, and leave other managers' fields alone."""
    return [
        _with_identity(picked(change.previous, as_tree(paths)), change.ref)
        for change in changes
        if change.action == "updated" and (paths := applied_by(change.previous, manager))
    ]


def _with_identity(manifest: Object, ref: Ref) -> Object:
    identity = {"name": ref.name} | ({"namespace": ref.namespace} if ref.namespace else {})
    header = {"apiVersion": ref.api_version, "kind": ref.kind}
    return {**manifest, **header, "metadata": manifest.get("metadata", {}) | identity}
