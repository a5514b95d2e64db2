# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What changed between two versions of a Kubernetes object, as a JSON Patch.

The modules and the runner share this one definition of "changed". Fields that the API server and
controllers maintain are never part of it.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

try:
    import jsonpatch
except ImportError:
    HAS_JSONPATCH = False
else:
    HAS_JSONPATCH = True

Object = Mapping[str, Any]
Patch = list[dict[str, Any]]

_METADATA = frozenset(
    {"creationTimestamp", "generation", "managedFields", "resourceVersion", "selfLink", "uid"}
)
_ANNOTATIONS = frozenset(
    {
        "control-plane.alpha.kubernetes.io/leader",
        "deployment.kubernetes.io/revision",
        "deprecated.daemonset.template.generation",
        "endpoints.kubernetes.io/last-change-trigger-time",
        "kubectl.kubernetes.io/last-applied-configuration",
    }
)


def without_bookkeeping(obj: Object | None) -> dict[str, Any]:
    """Return the part of an object that people author. The argument is left as it is."""
    content = {key: value for key, value in (obj or {}).items() if key != "status"}
    if isinstance(content.get("metadata"), Mapping):
        metadata = {k: v for k, v in content["metadata"].items() if k not in _METADATA}
        annotations = metadata.pop("annotations", None) or {}
        if authored := {k: v for k, v in annotations.items() if k not in _ANNOTATIONS}:
            metadata["annotations"] = authored
        content["metadata"] = metadata
    return content


def diff(before: Object | None, after: Object | None) -> Patch:
    """Return the patch from `before` to `after`, bookkeeping aside. None is an absent object."""
    return list(jsonpatch.make_patch(without_bookkeeping(before), without_bookkeeping(after)))
