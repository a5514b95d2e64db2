"""Server-side apply, and the record of who holds which field that it rests on. Pure."""

import json
from collections.abc import Iterable, Iterator, Set
from typing import Any, NamedTuple

from ansible_collections.trimtab.k8s.plugins.module_utils._apply.fields import (
    Holding,
    Path,
    as_tree,
    holdings,
    is_below,
    path_to,
)
from trimtab.model.objects import Object
from trimtab.run.proxy.dry.schema import Schema

_HELD_BY_NOBODY = (
    path_to("apiVersion"),
    path_to("kind"),
    *(path_to("metadata", key) for key in ("name", "namespace", "uid", "resourceVersion")),
    *(path_to("metadata", key) for key in ("creationTimestamp", "generation", "managedFields")),
)
_ITEM = object()


class Conflict(NamedTuple):
    manager: str
    field: str


def applied(
    current: Object, manifest: Object, schema: Schema, manager: str
) -> tuple[Object, list[Conflict]]:
    """Return the object after a forced apply, and what an apply without force would meet."""
    own, others = _divided(current, manager, "Apply")
    merged, wanted = _merged(current, manifest, schema), _fields(manifest, schema).keys()
    changed = _changed(current, merged, schema)
    conflicts = [
        Conflict(each.manager, _spelt(path))
        for each in others
        for path in sorted(each.paths & changed)
    ]
    kept = _with_parents([*wanted, *(path for each in others for path in each.paths)])
    dropped = _with_parents(own) - kept - {path_to("metadata")}
    result = _without(merged, schema, dropped, ())
    entries = _entries(result, schema, others, changed, _entry(result, manager, "Apply", wanted))
    return _with_entries(result, entries), conflicts


def updated(current: Object, result: Object, schema: Schema, manager: str) -> Object:
    """Return `result` with the fields that a write other than an apply has taken."""
    own, others = _divided(current, manager, "Update")
    changed = _changed(current, result, schema)
    entry = _entry(
        result, manager, "Update", (own | changed) & _with_parents(_fields(result, schema))
    )
    return _with_entries(result, _entries(result, schema, others, changed, entry))


def _divided(obj: Object, manager: str, operation: str) -> tuple[frozenset[Path], list[Holding]]:
    own, others = frozenset[Path](), []
    for each in holdings(obj):
        who = each.manager, each.entry.get("operation"), each.entry.get("subresource")
        if who == (manager, operation, None):
            own |= each.paths
        else:
            others.append(each)
    return own, others


def _entry(obj: Object, manager: str, operation: str, paths: Iterable[Path]) -> Object:
    entry = {"manager": manager, "operation": operation, "apiVersion": obj["apiVersion"]}
    return entry | {"fieldsType": "FieldsV1", "fieldsV1": as_tree(paths)}


def _entries(
    obj: Object, schema: Schema, others: list[Holding], taken: Set[Path], own: Object
) -> list[Object]:
    present = _with_parents(_fields(obj, schema))
    left = [each.entry | {"fieldsV1": as_tree((each.paths - taken) & present)} for each in others]
    return [entry for entry in [*left, own] if entry["fieldsV1"]]


def _with_entries(obj: Object, entries: list[Object]) -> Object:
    return obj | {"metadata": obj["metadata"] | {"managedFields": entries}}


def _changed(before: Object, after: Object, schema: Schema) -> set[Path]:
    had = _fields(before, schema)
    present = _with_parents(had)
    return {
        path
        for path, value in _fields(after, schema).items()
        if had.get(path, value) != value or path not in present
    }


def _fields(obj: Object, schema: Schema) -> dict[Path, Any]:
    return {p: value for p, value in _walk(obj, schema, ()) if not is_below(p, _HELD_BY_NOBODY)}


def _walk(value: Any, schema: Schema, path: Path) -> Iterator[tuple[Path, Any]]:
    if not (parts := _parts(value, schema)):
        yield path, value
        return
    if path and not path[-1].startswith("f:"):
        yield path, _ITEM
    for step, part in parts.items():
        yield from _walk(part, _schema_at(schema, step), (*path, step))


def _with_parents(paths: Iterable[Path]) -> set[Path]:
    """To hold a field is to hold the mappings above it, but not the items of lists."""
    return {
        path[:end]
        for path in paths
        for end in range(1, len(path) + 1)
        if end == len(path) or path[end - 1].startswith("f:")
    }


def _parts(value: Any, schema: Schema) -> dict[str, Any] | None:
    """Return the parts by their steps, or None for what is held as one piece."""
    if isinstance(value, dict) and schema.says("map-type") != "atomic":
        return {f"f:{key}": part for key, part in value.items()}
    if not isinstance(value, list):
        return None
    merges = "merge" in (schema.says("patch-strategy") or "")
    if (schema.says("list-type") or ("set" if merges else "atomic")) == "atomic":
        return None
    if not (
        keys := schema.says("list-map-keys") or [*filter(None, [schema.says("patch-merge-key")])]
    ):
        return {f"v:{_compact(item)}": item for item in value}
    defaults = {key: schema.item.child(key).node.get("default") for key in keys}
    return {f"k:{_compact({k: i.get(k, d) for k, d in defaults.items()})}": i for i in value}


def _schema_at(schema: Schema, step: str) -> Schema:
    return schema.child(step[2:]) if step.startswith("f:") else schema.item


def _assembled(like: Any, parts: dict[str, Any]) -> Any:
    return (
        {s[2:]: part for s, part in parts.items()} if isinstance(like, dict) else [*parts.values()]
    )


def _merged(current: Any, wanted: Any, schema: Schema) -> Any:
    had, given = _parts(current, schema), _parts(wanted, schema)
    if had and wanted is None:
        return current
    if had is None or given is None or type(current) is not type(wanted):
        return wanted
    parts = {
        step: _merged(had.get(step), given[step], _schema_at(schema, step))
        if step in given
        else had[step]
        for step in _interleaved(list(had), list(given))
    }
    return _assembled(wanted, parts)


def _interleaved(had: list[str], given: list[str]) -> list[str]:
    """The manifest's items take its order, and others keep their places among them."""
    result, named, present = dict[str, None](), set(given), set(had)
    shared = [step for step in given if step in present]
    while had or given:
        if had and had[0] not in named:
            result[had.pop(0)] = None
        elif had and (had[0] in result or (shared and had[0] != shared[0])):
            had.pop(0)
        else:
            result[step := given.pop(0)] = None
            shared = shared[1:] if step in present else shared
    return list(result)


def _without(value: Any, schema: Schema, dropped: Set[Path], path: Path) -> Any:
    if not (parts := _parts(value, schema)):
        return value
    left = {
        step: _without(part, _schema_at(schema, step), dropped, (*path, step))
        for step, part in parts.items()
        if (*path, step) not in dropped
    }
    return _assembled(value, left)


def _compact(value: Any) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def _spelt(path: Path) -> str:
    def spelt(step: str) -> str:
        if step.startswith("k:"):
            return f"[{','.join(f'{k}={_compact(v)}' for k, v in json.loads(step[2:]).items())}]"
        return f".{step[2:]}" if step.startswith("f:") else f"[={step[2:]}]"

    return "".join(map(spelt, path))
