# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a module did to each object, in the words of the manifest's author.

The server's answer decides whether an object changed. What is shown of it leaves out the server's
defaults, other managers' untouched fields and the fields that hold secrets.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from .._rules.diff import Patch, diff, without_bookkeeping
from .._rules.objects import CRD, Object, Ref, dig
from .._rules.secrets import mask_fields

Action = Literal["created", "updated", "replaced", "unchanged", "deleted"]

_ABSENT: Any = object()


@dataclass(frozen=True)
class Change:
    """`before` and `after` are what is shown. `previous` and `current` are the whole objects."""

    ref: Ref
    action: Action
    patch: Patch = field(default_factory=list)
    before: Object = field(default_factory=dict)
    after: Object = field(default_factory=dict)
    previous: Object | None = field(default=None, repr=False)
    current: Object | None = field(default=None, repr=False)


def describe(
    previous: Object | None, current: Object | None, wanted: Object | None, manager: str
) -> Change:
    """Describe how applying `wanted` as `manager` turns `previous` into `current`."""
    ref = Ref.of(wanted or previous or {})
    if previous and current and not diff(previous, current):
        return Change(ref, "unchanged", previous=previous, current=current)
    old, new = without_bookkeeping(previous), without_bookkeeping(current)
    owned = _fields_of(previous, manager)
    after: Object = {}
    if not current:
        before = _removed(old, owned)
        before |= {"apiVersion": ref.api_version, "kind": ref.kind}
        identity = {k: v for k, v in old["metadata"].items() if k in ("name", "namespace")}
        before["metadata"] = identity | before.get("metadata", {})
    else:
        before, after = _authored(old, new, wanted, owned)
        if not diff(before, after):  # Only admission changed the object, so show what it did.
            before, after = old, new
    before, after = mask_fields(before, after)
    action: Action = "deleted" if not current else "updated" if previous else "created"
    patch = _patch(ref, before, after) if previous else []  # It would only repeat the manifest.
    return Change(ref, action, patch, before, after, previous, current)


def _patch(ref: Ref, before: Object, after: Object) -> Patch:
    """Most of a CRD's bytes are its schema's prose. That is left out, unless it is all there is."""
    brief = ref.group_kind == CRD and diff(_undescribed(before), _undescribed(after))
    return brief or diff(before, after)


def _undescribed(value: Any, is_schema: bool = False) -> Any:
    if isinstance(value, dict):
        return {
            key: _undescribed(item, is_schema or key == "openAPIV3Schema")
            for key, item in value.items()
            if not (is_schema and key == "description" and isinstance(item, str))
        }
    return [_undescribed(item, is_schema) for item in value] if isinstance(value, list) else value


def _fields_of(obj: Object | None, manager: str) -> Mapping[str, Any]:
    for entry in dig(obj, "metadata", "managedFields", default=()):
        if (entry.get("manager"), entry.get("operation")) == (manager, "Apply"):
            return entry.get("fieldsV1") or {}
    return {}


def _authored(old: Any, new: Any, wanted: Any, owned: Mapping[str, Any]) -> tuple[Any, Any]:
    """Drop from both sides what the manifest does not mention, unless it goes or changes."""
    if isinstance(new, dict) and isinstance(wanted, dict):
        had = old if isinstance(old, dict) else {}
        before, after = {}, {}
        for key, value in new.items():
            if key in wanted or had.get(key, value) != value:
                was, after[key] = _authored(
                    had.get(key, _ABSENT), value, wanted.get(key, {}), owned.get(f"f:{key}", {})
                )
                if key in had:
                    before[key] = was
        for key in had.keys() - new.keys():
            before[key] = _removed(had[key], owned.get(f"f:{key}", {}))
        return (before if isinstance(old, dict) else old), after
    if isinstance(new, list) and isinstance(wanted, list):
        return _authored_items(old, new, wanted, owned)
    return old, new


def _authored_items(
    old: Any, new: list[Any], wanted: list[Any], owned: Mapping[str, Any]
) -> tuple[Any, list[Any]]:
    # Every item stays in its place, so that a patch's indexes hold for the live object.
    had = old if isinstance(old, list) else []
    before = [_removed(item, _item_fields(item, owned)) for item in had]
    after = []
    for index, item in enumerate(new):
        old_index, wanted_index = _counterpart(index, new, had), _counterpart(index, new, wanted)
        was, now = _authored(
            _ABSENT if old_index is None else had[old_index],
            item,
            _ABSENT if wanted_index is None else wanted[wanted_index],
            _item_fields(item, owned),
        )
        after.append(now)
        if old_index is not None:
            before[old_index] = was
    return (before if isinstance(old, list) else old), after


def _counterpart(index: int, items: list[Any], others: list[Any]) -> int | None:
    """Find the item of `others` that stands for `items[index]`."""
    item = items[index]
    if not isinstance(item, dict):
        return None
    for key in ("name", "mountPath", "containerPort", "port"):
        if key in item and sum(dig(each, key) == item[key] for each in items) == 1:
            matches = [i for i, other in enumerate(others) if dig(other, key) == item[key]]
            if len(matches) <= 1:
                return matches[0] if matches else None
    if len(items) == len(others):
        return index
    return others.index(item) if item in others else None


def _item_fields(item: Any, owned: Mapping[str, Any]) -> Mapping[str, Any]:
    for key, fields in owned.items():
        if key.startswith("k:") and all(dig(item, k) == v for k, v in json.loads(key[2:]).items()):
            return fields  # type: ignore[no-any-return]
    return {}


def _removed(value: Any, owned: Mapping[str, Any]) -> Any:
    """Return the part of a value that our earlier manifest set; all of it if that is unknown."""
    if isinstance(value, dict) and any(key.startswith("f:") for key in owned):
        return {k: _removed(v, owned[f"f:{k}"]) for k, v in value.items() if f"f:{k}" in owned}
    if isinstance(value, list):
        return [_removed(item, _item_fields(item, owned)) for item in value]
    return value
