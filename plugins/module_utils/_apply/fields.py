# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Read and write `managedFields`, the server's record of who set which field of an object.

The server spells a step into a mapping as `f:name`, into a list of mappings as `k:{"name":"web"}`
and into a list of scalars as `v:"text"`. A path is a tuple of such steps.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .._rules.objects import Object, dig

Path = tuple[str, ...]
Tree = Mapping[str, Any]

METADATA = "f:metadata"


@dataclass(frozen=True)
class Holding:
    """One entry of `managedFields`."""

    entry: Object

    @property
    def manager(self) -> str:
        return str(self.entry.get("manager", ""))

    @property
    def is_applied(self) -> bool:
        return self.entry.get("operation") == "Apply"

    @cached_property
    def paths(self) -> frozenset[Path]:
        return frozenset(_leaves(self.entry.get("fieldsV1") or {}, ()))


def holdings(obj: Object | None) -> list[Holding]:
    return [Holding(entry) for entry in dig(obj, "metadata", "managedFields", default=())]


def applied_by(obj: Object | None, manager: str) -> frozenset[Path]:
    own = (each.paths for each in holdings(obj) if each.is_applied and each.manager == manager)
    return next(own, frozenset())


def path_to(*keys: str) -> Path:
    return tuple(f"f:{key}" for key in keys)


def is_below(path: Path, parents: Iterable[Path]) -> bool:
    return any(path[: len(parent)] == parent for parent in parents)


def as_tree(paths: Iterable[Path]) -> Object:
    tree: Object = {}
    for path in sorted(paths, key=len, reverse=True):
        node = tree
        for step in path:
            node = node.setdefault(step, {})
        if node:
            node["."] = {}
    return tree


def sets(manifest: Any, path: Path) -> bool:
    """Say whether a manifest has a value at a path."""
    if not path:
        return True
    if isinstance(manifest, list):
        return any(sets(item, path[1:]) for item in manifest if _names(path[0], item))
    key = path[0][2:]
    return isinstance(manifest, dict) and key in manifest and sets(manifest[key], path[1:])


def picked(value: Any, tree: Tree) -> Any:
    """Keep the parts of a value that a tree names. One with no branches names all of it."""
    if not tree:
        return value
    if isinstance(value, dict):
        return {k: picked(v, tree[f"f:{k}"]) for k, v in value.items() if f"f:{k}" in tree}
    if isinstance(value, list):
        return [picked(item, tree[step]) for item in value if (step := _step_to(item, tree))]
    return value


def as_applied(live: Object | None, manifest: Object, manager: str) -> Object:
    """Foretell an object after an apply, without the server's defaults and checks."""
    others = [each for each in holdings(live) if (each.manager, each.is_applied) != (manager, True)]
    theirs = as_tree(path for each in others for path in each.paths)
    result: Object = merged(live, manifest, as_tree(applied_by(live, manager)), theirs)
    return result


def merged(live: Any, wanted: Any, ours: Tree, theirs: Tree) -> Any:
    """Foretell what the server makes of an apply by the manager that holds `ours`."""
    if isinstance(live, dict) and isinstance(wanted, dict):
        return _merged_mapping(live, wanted, ours, theirs)
    is_keyed = any(step[:2] in ("k:", "v:") for step in (*ours, *theirs))
    if isinstance(live, list) and isinstance(wanted, list) and is_keyed:
        return _merged_items(live, wanted, ours, theirs)
    return wanted


def _merged_mapping(live: Object, wanted: Object, ours: Tree, theirs: Tree) -> Object:
    result = dict(wanted)
    for key, value in live.items():
        mine, others = ours.get(f"f:{key}"), theirs.get(f"f:{key}")
        if key in wanted:
            if mine != {} or others:  # What is held as one piece is replaced as one.
                result[key] = merged(value, wanted[key], mine or {}, others or {})
        elif mine is None or others == {}:
            result[key] = value
        elif others:
            result[key] = merged(value, type(value)(), mine, others)
    return result


def _merged_items(live: list[Any], wanted: list[Any], ours: Tree, theirs: Tree) -> list[Any]:
    result, new = [], list(wanted)
    for item in live:
        step = _step_to(item, ours) or _step_to(item, theirs)
        mine, others = ours.get(step), theirs.get(step)
        match = next((each for each in new if each == item or _names(step, each)), None)
        if match is not None:
            new.remove(match)
            result.append(merged(item, match, mine or {}, others or {}))
        elif mine is None:
            result.append(item)
        elif others is not None and (not others or "." in others):
            result.append(merged(item, {}, mine, others) if isinstance(item, dict) else item)
    return result + new


def _step_to(item: Any, tree: Tree) -> str:
    return next((step for step in tree if _names(step, item)), "")


def _names(step: str, item: Any) -> bool:
    if step.startswith("k:") and isinstance(item, dict):
        # A manifest may leave a key to its default, and among the built-in kinds only this has one.
        item = {"protocol": "TCP", **item}
        return all(item.get(key) == value for key, value in json.loads(step[2:]).items())
    return step.startswith("v:") and json.loads(step[2:]) == item


def _leaves(tree: Tree, path: Path) -> Iterator[Path]:
    for step, branches in tree.items():
        if step == ".":
            yield path
        elif branches:
            yield from _leaves(branches, (*path, step))
        else:
            yield (*path, step)
