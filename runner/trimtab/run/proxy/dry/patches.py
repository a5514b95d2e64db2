"""A merge patch and a strategic one, as the API server applies them. Pure."""

from collections.abc import Callable, Sequence
from typing import Any

from trimtab.model.objects import Object
from trimtab.run.proxy.dry.schema import Schema

_DIRECTIVE, _RETAIN = "$patch", "$retainKeys"
_ORDER, _REMOVE = "$setElementOrder/", "$deleteFromPrimitiveList/"


def merge_patched(target: Any, patch: Any) -> Any:
    if not isinstance(patch, dict):
        return patch
    result = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = merge_patched(result.get(key), value)
    return result


def strategically_patched(target: Object, patch: Object, schema: Schema) -> Object:
    """Raises KeyError for an item that lacks its merge key."""
    if patch.get(_DIRECTIVE) == "delete":
        return {}
    kept = () if patch.get(_DIRECTIVE) == "replace" else patch.get(_RETAIN, target)
    result = {key: value for key, value in target.items() if key in kept}
    for key, value in patch.items():
        if key in (_DIRECTIVE, _RETAIN) or key.startswith((_ORDER, _REMOVE)):
            continue
        if value is None:
            result.pop(key, None)
        else:
            result[key] = _patched(result.get(key), value, schema.child(key))
    for directive, listed in patch.items():
        if not isinstance(items := result.get(key := directive.partition("/")[2]), list):
            continue
        if directive.startswith(_REMOVE):
            result[key] = [item for item in items if item not in listed]
        elif directive.startswith(_ORDER):
            name = _naming(schema.child(key))
            result[key] = _ordered(items, listed, target.get(key) or [], name)
    return result


def _patched(target: Any, patch: Any, schema: Schema) -> Any:
    strategies = (schema.says("patch-strategy") or "").split(",")
    if isinstance(patch, dict):
        merges = isinstance(target, dict) and "replace" not in strategies
        return strategically_patched(target if merges else {}, patch, schema)
    if isinstance(patch, list) and "merge" in strategies:
        return _merged_items(target if isinstance(target, list) else [], patch, schema)
    return patch


def _merged_items(target: list[Any], patch: list[Any], schema: Schema) -> list[Any]:
    name, given = _naming(schema), []
    for item in patch:
        directive = item.get(_DIRECTIVE) if isinstance(item, dict) else None
        if directive == "replace":
            target = []
        elif directive == "delete":
            target = [each for each in target if name(each) != name(item)]
        else:
            given.append(item)
    merged = list(target)
    for item in given:
        index = next((i for i, each in enumerate(merged) if name(each) == name(item)), None)
        if index is None:
            merged.append(item)
        else:
            merged[index] = _patched(merged[index], item, schema.item)
    return _ordered(merged, given, target, name)


def _naming(schema: Schema) -> Callable[[Any], Any]:
    key = schema.says("patch-merge-key")
    return lambda item: item[key] if key else item


def _ordered(
    items: list[Any], wanted: Sequence[Any], former: Sequence[Any], name: Callable[[Any], Any]
) -> list[Any]:
    """The patch's items take its order. Each other one stays ahead of those that it preceded."""
    order, was = list(map(name, wanted)), list(map(name, former))
    named = sorted((i for i in items if name(i) in order), key=lambda i: order.index(name(i)))
    others, result = [item for item in items if name(item) not in order], []
    while named and others:
        ours, theirs = name(named[0]), name(others[0])
        precedes = ours in was and theirs in was and was.index(theirs) < was.index(ours)
        result.append((others if precedes else named).pop(0))
    return [*result, *named, *others]
