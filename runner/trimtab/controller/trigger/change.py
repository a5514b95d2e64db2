"""How two snapshots of a watched object differ."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.diff import diff
from trimtab.controller.trigger.upkeep import has_drifted
from trimtab.model.objects import Key
from trimtab.model.snapshot import Snapshot

Path = tuple[str, ...]

_MOST_FIELDS = 50
_LONGEST_STEP = 100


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
    def has_drifted(self) -> bool:
        if not (self.before and self.after and self.paths):
            return False
        return has_drifted(self.key.gvk, self.before.content(), self.after.content())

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
