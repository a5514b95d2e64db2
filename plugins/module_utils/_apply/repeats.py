# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Items that a pod's spec lists twice, which a create lets pass and an apply does not."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any

from .._rules.objects import Object, dig
from .._rules.workloads import pod_spec

_KEYS = {
    "env": ("name",),
    "ports": ("containerPort", "protocol"),
    "imagePullSecrets": ("name",),
    "hostAliases": ("ip",),
}


def without_copies(manifest: Object) -> Object:
    """Drop the items that only say again what an earlier one said."""
    if not any(_repeats(manifest)):
        return manifest
    manifest = copy.deepcopy(manifest)
    for _place, items, first, again in reversed(list(_repeats(manifest))):
        # A variable that refers to others may mean something else further down.
        if items[first] == items[again] and "$(" not in str(items[again]):
            del items[again]
    return manifest


def repeat_problems(manifest: Object) -> Iterator[str]:
    for (where, field), items, _first, again in _repeats(manifest):
        key = items[again].get(_KEYS[field][0])
        yield f"{where}{field}: {key} is listed twice, differently. Keep one; the last counts"


def _repeats(manifest: Object) -> Iterator[tuple[tuple[str, str], list[Any], int, int]]:
    pod = pod_spec(manifest)
    containers = [*_items(pod, "initContainers"), *_items(pod, "containers")]
    for where, holder in (("", pod), *((f"container {dig(c, 'name')}: ", c) for c in containers)):
        for field, keys in _KEYS.items():
            items = _items(holder, field)
            seen: dict[str, int] = {}
            for index, item in enumerate(items):
                if isinstance(item, dict):
                    identity = str([{"protocol": "TCP", **item}.get(key) for key in keys])
                    if (first := seen.setdefault(identity, index)) != index:
                        yield (where, field), items, first, index


def _items(holder: Any, field: str) -> list[Any]:
    items = dig(holder, field)
    return items if isinstance(items, list) else []
