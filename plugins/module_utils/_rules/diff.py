# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What changed between two versions of a Kubernetes object, as a JSON Patch.

The modules and the runner share this one definition of "changed". Fields that the API server and
controllers maintain are never part of it.

The patch is made here because `jsonpatch.make_patch` emits moves between unrelated fields, and as
of 1.33 takes 1 for true inside lists and gets some patches wrong. These patches hold only add,
remove and replace, in a stable order.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from typing import Any

Object = Mapping[str, Any]
Patch = list[dict[str, Any]]

_MOST_ALIGNED = 200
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
    return list(operations(without_bookkeeping(before), without_bookkeeping(after)))


def operations(old: Any, new: Any, path: str = "") -> Iterator[dict[str, Any]]:
    """Yield the patch between any two JSON values, which lie at `path` in their document."""
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        for key in sorted({*old, *new}, key=str):
            child = f"{path}/{str(key).replace('~', '~0').replace('/', '~1')}"
            if key not in new:
                yield {"op": "remove", "path": child}
            elif key not in old:
                yield {"op": "add", "path": child, "value": new[key]}
            else:
                yield from operations(old[key], new[key], child)
    elif isinstance(old, list) and isinstance(new, list):
        yield from _list_operations(old, new, path)
    elif old != new or isinstance(old, bool) != isinstance(new, bool):
        yield {"op": "replace", "path": path, "value": new}


def _alignment(had: list[str], has: list[str]) -> Iterator[tuple[str, int, int, int, int]]:
    """Pair up the items of two lists, in the form of difflib's opcodes."""
    shortest = min(len(had), len(has))
    head = next((i for i in range(shortest) if had[i] != has[i]), shortest)
    tail = next((i for i in range(shortest - head) if had[~i] != has[~i]), shortest - head)
    had_end, has_end = len(had) - tail, len(has) - tail
    if max(had_end, has_end) - head > _MOST_ALIGNED:  # difflib takes quadratic time, or worse
        yield "replace", head, had_end, head, has_end
        return
    for tag, *bounds in SequenceMatcher(None, had[head:had_end], has[head:has_end]).get_opcodes():
        yield tag, bounds[0] + head, bounds[1] + head, bounds[2] + head, bounds[3] + head


def _list_operations(old: list[Any], new: list[Any], path: str) -> Iterator[dict[str, Any]]:
    had, has = ([json.dumps(i, sort_keys=True, default=str) for i in side] for side in (old, new))
    if had == has:
        return
    for tag, old_start, old_end, start, end in _alignment(had, has):
        if tag == "equal":
            continue
        # Earlier operations have made the list equal to `new` up to `start`.
        paired = min(old_end - old_start, end - start)
        for offset in range(paired):
            index = start + offset
            yield from operations(old[old_start + offset], new[index], f"{path}/{index}")
        for index in reversed(range(start + paired, start + old_end - old_start)):
            yield {"op": "remove", "path": f"{path}/{index}"}
        for index in range(start + paired, end):
            yield {"op": "add", "path": f"{path}/{index}", "value": new[index]}
