# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Edits that were written for a DeploymentConfig, carried out on a Deployment.

Nothing is skipped in silence: each edit is applied, translated, dropped with a reason, or refused.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

from .._rules.errors import InputError, refuse
from .._rules.objects import Object
from .labels import as_text

Path = tuple[Any, ...]  # names in mappings, and positions in lists
Outcome = dict[str, Any]

_FIELDS = ("action", "key", "value", "index", "curr_value")
_SEGMENT = re.compile(r"([^.\[\]\s]+)((?:\[-?[0-9]+\])*)")
# The keys of these hold dots, so the rest of a path is one key. Their values are text.
_LABEL_MAPS = ("annotations", "labels", "matchLabels", "nodeSelector", "selector")

_STRATEGY = "spec.strategy"
_ROLLING = f"{_STRATEGY}.rollingParams"
_RECREATE = f"{_STRATEGY}.recreateParams"
# A mapping at one of these is taken apart, since its fields have different fates.
_MIXED = ("metadata", "spec", "spec.selector", _STRATEGY, _ROLLING, _RECREATE)
_MOVED = {
    f"{_ROLLING}.maxSurge": f"{_STRATEGY}.rollingUpdate.maxSurge",
    f"{_ROLLING}.maxUnavailable": f"{_STRATEGY}.rollingUpdate.maxUnavailable",
    f"{_ROLLING}.timeoutSeconds": "spec.progressDeadlineSeconds",
    f"{_RECREATE}.timeoutSeconds": "spec.progressDeadlineSeconds",
}
_DROPPED = {
    f"{_ROLLING}.intervalSeconds": "it was the deployer pod's polling period",
    f"{_ROLLING}.updatePeriodSeconds": "it was the deployer pod's pause between pods",
    f"{_STRATEGY}.activeDeadlineSeconds": "it was the deployer pod's lifetime",
}
_REFUSED = {
    r"spec\.strategy\.\w+Params\.(pre|mid|post)\b": "a Deployment has no hooks; use a task",
    r"spec\.strategy\.(?!type$|rollingUpdate\b)": "a Deployment's strategy has no such setting",
    r"spec\.triggers\b": "a Deployment has no triggers, and rolls out whenever it changes",
    r"spec\.test\b": "a Deployment has no test mode",
    r"(apiVersion|kind|metadata\.name|metadata\.namespace)$": "an edit cannot change that",
    r"(?!(spec|metadata)\b)": "a key starts with spec or metadata",
    r".*\.containers\[0\]\.env\[\d": "the order of variables is not the old one; "
    "append {name: ..., value: ...} to env, which replaces the variable of that name",
}
# Templates and INI files turn numbers into text.
_NUMBERS = re.compile(r"replicas|max(Surge|Unavailable)|\w+(Seconds|Threshold|Limit|Port)|port")


@dataclass(frozen=True)
class Edit:
    position: int
    action: str
    path: Path
    value: Any
    index: int | None = None
    curr_value: Any = None

    @property
    def key(self) -> str:
        return _spelled(self.path)

    def error(self, reason: str) -> InputError:
        return InputError(f"edits[{self.position}] ({self.action} {self.key}): {reason}")


class _NoEffect(Exception):
    """The old editor passed over such an edit, so lists that worked may hold one."""


def parse_edit(position: int, edit: Mapping[str, Any]) -> Edit:
    def error(field: str, reason: str) -> InputError:
        return InputError(f"edits[{position}].{field}: {reason}")

    for field in sorted(edit.keys() - set(_FIELDS)):
        close = get_close_matches(field, _FIELDS, 1) or _FIELDS
        raise error(field, f"unknown field; use {', '.join(close)}")
    for field in _FIELDS[:3]:
        if field not in edit:
            raise error(field, "missing")
    if edit["action"] not in ("put", "append", "update"):
        raise error("action", f"{edit['action']!r} is not put, append or update")
    if not (path := _path(str(edit["key"]).strip())):
        raise error("key", f"{edit['key']!r} is not a path like spec.template.spec.containers[0]")
    index = edit.get("index")
    if index is not None and not re.fullmatch("-?[0-9]+", str(index)):
        raise error("index", f"{index!r} is not a whole number")
    index = None if index is None else int(index)
    return Edit(position, edit["action"], path, edit["value"], index, edit.get("curr_value"))


def apply_edits(deployment: Object, edits: Sequence[Edit]) -> tuple[Object, list[Outcome]]:
    """Return an edited copy, and what became of each edit."""
    edited, outcomes, problems = deepcopy(deployment), [], []
    for edit in (part for whole in edits for part in _taken_apart(whole)):
        try:
            outcome, detail = _carry_out(edited, edit)
        except InputError as error:
            problems.append(str(error))
        else:
            message = f"{outcome} {edit.action} {edit.key}" + (f": {detail}" if detail else "")
            outcomes.append({"key": edit.key, "outcome": outcome, "message": message})
    refuse(problems)
    return edited, outcomes


def _carry_out(deployment: Object, edit: Edit) -> tuple[str, str]:
    if edit.key in _DROPPED:
        return "dropped", f"{_DROPPED[edit.key]}, and a Deployment has no deployer pod"
    translated, trial = _translated(edit), deepcopy(deployment)
    try:
        _perform(trial, replace(translated, value=_typed(translated.path, translated.value)))
    except _NoEffect as reason:
        return "dropped", str(reason)
    deployment.update(trial)
    if translated == edit:
        return "applied", ""
    return "translated", f"now {translated.key} = {translated.value}"


def _path(key: str) -> Path:
    path: list[str | int] = []
    segments = key.split(".")
    for position, segment in enumerate(segments):
        if not (match := _SEGMENT.fullmatch(segment)):
            return ()
        if path and path[-1] in _LABEL_MAPS and segment not in ("matchLabels", "matchExpressions"):
            return (*path, ".".join(segments[position:]))
        path += [match[1], *map(int, re.findall("-?[0-9]+", match[2]))]
    return tuple(path)


def _spelled(path: Path) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)[1:]


def _taken_apart(edit: Edit) -> Iterator[Edit]:
    if edit.key in _MIXED and isinstance(edit.value, Mapping) and edit.action != "append":
        for name, value in edit.value.items():
            action = "update" if name == "labels" else "put"  # Ours mark what is the router's.
            part = replace(edit, action=action, path=(*edit.path, str(name)), value=value)
            yield from _taken_apart(part)
    else:
        yield edit


def _translated(edit: Edit) -> Edit:
    if edit.key in _MOVED:
        return replace(edit, path=_path(_MOVED[edit.key]))
    if edit.key in _MIXED:
        raise edit.error("put or update a mapping here")
    for pattern, reason in _REFUSED.items():
        if re.match(pattern, edit.key):
            raise edit.error(reason)
    if edit.key == f"{_STRATEGY}.type":
        if edit.value not in ("Rolling", "RollingUpdate", "Recreate"):
            raise edit.error(f"a Deployment has no strategy {edit.value}; use Rolling or Recreate")
        return replace(edit, value="RollingUpdate") if edit.value == "Rolling" else edit
    if edit.path[:2] == ("spec", "selector") and not str(edit.path[2]).startswith("match"):
        return replace(edit, path=("spec", "selector", "matchLabels", *edit.path[2:]))
    return edit


def _typed(path: Path, value: Any) -> Any:
    """Give a value the type that the API wants at its place, where YAML or a template lost it."""
    if isinstance(value, Mapping):
        return {name: _typed((*path, name), each) for name, each in value.items()}
    if isinstance(value, list):
        return [_typed(path, each) for each in value]
    parent, name = ["", "", *(step for step in path if isinstance(step, str))][-2:]
    if parent in _LABEL_MAPS or (parent, name) == ("env", "value"):
        return as_text(value)
    if isinstance(value, str) and _NUMBERS.fullmatch(name) and re.fullmatch("[0-9]+", value):
        return int(value)
    return value


def _perform(deployment: Object, edit: Edit) -> None:
    parent, last = _parent(deployment, edit), edit.path[-1]
    target = parent[last] if isinstance(last, int) else parent.get(last)
    if edit.action == "put":
        parent[last] = edit.value
    elif target is None and edit.action == "append":
        parent[last] = [edit.value]
    elif isinstance(target, list):
        _change_list(target, edit)
    elif edit.action == "append":
        raise _NoEffect("there is no list to append to; use put or update")
    elif isinstance(target, dict) or last in _LABEL_MAPS:
        if not isinstance(edit.value, Mapping):
            raise edit.error("the key holds a mapping, so the value must be one")
        parent[last] = {**(target or {}), **edit.value}
    else:
        raise _NoEffect("there is no mapping or list to update; use put or append")


def _parent(deployment: Object, edit: Edit) -> Any:
    """Walk to the holder of the last step, making mappings on the way."""
    node: Any = deployment
    for depth, step in enumerate(edit.path):
        here = _spelled(edit.path[:depth])
        if isinstance(step, int):
            if not isinstance(node, list) or not -len(node) <= step < len(node):
                raise edit.error(f"{here} has no item {step}")
        elif not isinstance(node, dict):
            raise edit.error(f"{here} is not a mapping")
        if depth < len(edit.path) - 1:
            if isinstance(step, str) and node.get(step) is None:
                node[step] = {}
            node = node[step]
    return node


def _change_list(items: list[Any], edit: Edit) -> None:
    if edit.path[-1] == "env":
        if not isinstance(edit.value, Mapping) or "name" not in edit.value:
            raise edit.error("the value must be one variable, as {name: ..., value: ...}")
        items[:] = [item for item in items if item.get("name") != edit.value["name"]]
        items.append(edit.value)
    elif edit.action == "append":
        items.append(edit.value)
    elif edit.curr_value is not None:
        if edit.curr_value not in items:
            raise _NoEffect("no item equals curr_value")
        items[items.index(edit.curr_value)] = edit.value
    elif edit.index is not None:
        if not -len(items) <= edit.index < len(items):
            raise edit.error(f"the list has no item {edit.index}")
        items[edit.index] = edit.value
    elif edit.value not in items:
        items.append(edit.value)
