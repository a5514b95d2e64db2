# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Read what helm rendered as helm itself does: which objects are hooks, and for what moment."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from ..._rules.documents import parse
from ..._rules.objects import CRD, Manifest, dig
from ..loading import from_documents

HOOK = "helm.sh/hook"

_MOMENTS = {
    f"{side}-{action}"
    for side in ("pre", "post")
    for action in ("install", "upgrade", "rollback", "delete")
}
_TESTS = {"test", "test-success"}
_IN_CRDS_FOLDER = re.compile(r"[^/]+/(charts/[^/]+/)*crds/")


def manifests_in(template: str, text: str) -> list[Manifest]:
    """Return the manifests that one template gave."""
    documents = list(parse(text, template))
    for _place, document in documents:
        prefix = dig(document, "metadata", "generateName")
        if prefix and dig(document, "metadata", "annotations", HOOK):
            # Each run of a hook replaces the one before, so one name serves.
            document["metadata"].setdefault("name", f"{prefix}hook")
    return [replace(manifest, file=template) for manifest in from_documents(documents)]


def split_hooks(manifests: Sequence[Manifest]) -> tuple[list[Manifest], list[Manifest]]:
    """Return the ordinary objects and the hooks. Tests, and hooks unknown to helm, are neither."""
    ordinary, hooks = [], []
    for manifest in manifests:
        events = set(events_of(manifest))
        if not events or _is_definition(manifest):
            ordinary.append(manifest)
        elif events & _MOMENTS and events <= _MOMENTS | _TESTS:
            hooks.append(manifest)
    return ordinary, hooks


def events_of(manifest: Manifest) -> list[str]:
    return listed(manifest, HOOK)


def listed(manifest: Manifest, annotation: str) -> list[str]:
    text = dig(manifest.content, "metadata", "annotations", annotation)
    return [] if text is None else [word.strip().lower() for word in text.split(",")]


def is_from_crds_folder(manifest: Manifest) -> bool:
    return bool(_IN_CRDS_FOLDER.match(manifest.file))


def precedes_hooks(manifest: Manifest) -> bool:
    """Say whether a hook may count on this CRD, when it is new, being there."""
    return manifest.ref.group_kind == CRD and _is_definition(manifest)


def _is_definition(manifest: Manifest) -> bool:
    # Helm never deletes a CRD that is a hook. It is the older way to put one in `crds/`.
    is_early_crd = manifest.ref.group_kind == CRD and "pre-install" in events_of(manifest)
    return is_early_crd or is_from_crds_folder(manifest)
