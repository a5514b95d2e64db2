"""The little that is remembered of a watched object, and how two such memories differ."""

import hashlib
import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from ansible_collections.trimtab.k8s.plugins.module_utils._readiness.verdicts import is_observed
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.diff import (
    diff,
    without_bookkeeping,
)
from trimtab.controller.trigger.stage import Stage, addresses_of, stage_of
from trimtab.model import objects
from trimtab.model.objects import GVK, SECRET, Key, Object

Path = tuple[str, ...]

_MOST_FIELDS = 50
_LONGEST_STEP = 100


@dataclass(frozen=True, slots=True)
class Snapshot:
    uid: str
    generation: int
    packed: bytes
    """The object without bookkeeping, compressed: a tenth of its size as Python objects."""
    stage: Stage
    addresses: tuple[str, ...]

    @classmethod
    def of(cls, gvk: GVK, obj: Mapping[str, Any], before: Self | None = None) -> Self:
        content = without_bookkeeping(obj)
        for key in ("apiVersion", "kind"):  # lists leave these out of built-in kinds' items
            content.pop(key, None)
        if gvk == SECRET:
            content["data"] = {key: _digest(v) for key, v in (content.get("data") or {}).items()}
        if objects.is_too_deep(content):
            content = {"metadata": content["metadata"]}
        packed = zlib.compress(json.dumps(content, sort_keys=True).encode(), 1)
        typed = {**obj, "apiVersion": gvk.api_version, "kind": gvk.kind}
        # A Deployment's annotations count as a generation. Until that is seen, it is no less ready.
        if before and not is_observed(typed) and before.content().get("spec") == obj.get("spec"):
            stage = before.stage
        else:
            stage = stage_of(typed)
        return cls(objects.uid(obj), objects.generation(obj), packed, stage, addresses_of(obj))

    def content(self) -> Object:
        content: Object = json.loads(zlib.decompress(self.packed))
        return content


@dataclass(frozen=True)
class Change:
    key: Key
    before: Snapshot | None
    after: Snapshot | None
    """None if the object is gone."""
    latest: Mapping[str, Any]
    """The whole object as last seen."""
    listed: bool = False
    """Found by a list, so it may stand for several writes."""
    initial: bool = False
    """Found by the first list: the object was there before the watch began."""

    @property
    def new_spec(self) -> tuple[str, int] | None:
        if self.after and (not self.before or self.before.generation != self.after.generation):
            return self.after.uid, self.after.generation
        return None

    @property
    def progress(self) -> str:
        """Name the progress that the object has made, if any."""
        if not (self.before and self.after):
            return ""
        if news := self.after.stage.news_since(self.before.stage):
            return news
        return "new address" if set(self.after.addresses) - set(self.before.addresses) else ""

    @cached_property
    def paths(self) -> tuple[Path, ...]:
        if not (self.before and self.after) or self.before.packed == self.after.packed:
            return ()
        patch = diff(self.before.content(), self.after.content())
        pointers = dict.fromkeys(operation["path"] for operation in patch)
        return tuple(map(_steps, pointers))

    @cached_property
    def fields(self) -> tuple[str, ...]:
        shown = self.paths[:_MOST_FIELDS]
        return tuple(".".join(step[:_LONGEST_STEP] for step in path) for path in shown)

    @cached_property
    def manager(self) -> str:
        """Name the latest manager of a changed field. Who removed something is not recorded."""
        if not self.after:
            return ""
        entries = [
            entry
            for entry in self.latest["metadata"].get("managedFields") or ()
            if entry.get("subresource") != "status"
        ]
        paths = self.paths[:_MOST_FIELDS]
        if paths:
            entries = [each for each in entries if any(_owns(each, path) for path in paths)]
        by_time = sorted(entries, key=lambda entry: entry.get("time", ""))
        return str(by_time[-1].get("manager", "")) if by_time else ""


def _digest(value: str) -> str:
    return hashlib.blake2b(value.encode(), digest_size=12).hexdigest()


def _steps(pointer: str) -> Path:
    return tuple(step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:])


def _owns(entry: Mapping[str, Any], path: Path) -> bool:
    nodes = [entry.get("fieldsV1") or {}]
    for step in path:
        if {} in nodes:  # the manager owns this whole value
            break
        # List items are recorded by key, not by index, so any item may be the one.
        nodes = [
            child
            for node in nodes
            for name, child in node.items()
            if name == f"f:{step}" or (step.isdecimal() and name.startswith(("k:", "v:")))
        ]
    return bool(nodes)
