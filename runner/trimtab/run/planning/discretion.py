"""Masks two versions of an object so that what differs between them still does. Pure."""

import re
from typing import Any

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.diff import without_bookkeeping
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.secrets import MASK, mask_fields
from trimtab.model.objects import Object
from trimtab.run.masking import Masker

_NAMING = ("apiVersion", "kind")


def learn_from(obj: Object, mask: Masker) -> None:
    """The role may never have read the live object, nor have had its old password in a variable."""
    if obj.get("kind") == "Secret":
        mask.hide_secret(obj)
    else:
        mask.hide_variables(without_bookkeeping(obj))


def masked_pair(
    before: Object | None, after: Object | None, mask: Masker
) -> tuple[Object | None, Object | None]:
    plain = mask_fields(without_bookkeeping(before), without_bookkeeping(after))
    old, new = _told_apart(*plain, *(mask.within(each, _NAMING) for each in plain))
    return before and _with_masked_keys(old, mask), after and _with_masked_keys(new, mask)


def _told_apart(had: Any, has: Any, old: Any, new: Any) -> tuple[Any, Any]:
    """`old` and `new` are `had` and `has`, masked."""
    if had == has:
        return old, new
    if isinstance(had, dict) and isinstance(has, dict):
        old, new = dict(old), dict(new)
        for key in had.keys() & has.keys():
            old[key], new[key] = _told_apart(had[key], has[key], old[key], new[key])
    elif isinstance(had, list) and isinstance(has, list):
        old, new = list(old), list(new)
        for i, j in _counterparts(had, has):
            old[i], new[j] = _told_apart(had[i], has[j], old[i], new[j])
    elif isinstance(had, str) and isinstance(has, str):
        old = _masked_alike(old, new)
        if old == new:
            return old.replace(MASK, f"{MASK} (before)"), new.replace(MASK, f"{MASK} (after)")
    return old, new


def _counterparts(had: list[Any], has: list[Any]) -> list[tuple[int, int]]:
    def places(items: list[Any]) -> dict[object, int]:
        left = (each for each in enumerate(items) if each[1] not in common)
        return {
            str(item["name"]) if isinstance(item, dict) and "name" in item else rank: index
            for rank, (index, item) in enumerate(left)
        }

    common = [item for item in had if item in has]
    old, new = places(had), places(has)
    return [(old[name], new[name]) for name in old.keys() & new.keys()]


def _masked_alike(old: str, new: str) -> str:
    """What stood where a secret now stands was its predecessor, which no Secret may still hold."""
    lines, kept = old.split("\n"), set(new.split("\n"))
    for line in (each for each in kept if MASK in each):
        head, tail = line.partition(MASK)[0], line.rpartition(MASK)[2]
        for index, former in enumerate(lines):
            if former not in kept and former.startswith(head) and former.strip():
                rest = former.removeprefix(head)
                lines[index] = head + MASK + (tail if rest.endswith(tail) else "")
    return "\n".join(lines)


def _with_masked_keys(value: Any, mask: Masker) -> Any:
    if isinstance(value, list):
        return [_with_masked_keys(item, mask) for item in value]
    if not isinstance(value, dict):
        return value
    result: Object = {}
    for key, item in value.items():
        shown = key if re.fullmatch("[A-Za-z]+", key) else mask(key)  # a field is no secret
        result[shown if shown not in result else f"{shown} {len(result)}"] = _with_masked_keys(
            item, mask
        )
    return result
