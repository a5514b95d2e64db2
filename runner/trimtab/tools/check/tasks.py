"""Walks the playbooks and roles that watches reach, for what Ansible's syntax check leaves out.

That check does not enter `include_tasks` or `include_role`, and cannot know what an image holds.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from trimtab.engine.interface import Content, Role
from trimtab.tools.check import documents
from trimtab.tools.check.documents import get, items, mappings, place_of, text_at
from trimtab.tools.check.findings import Finding, Place

Play = dict[str, Any]

_QUALIFIED = re.compile(r"(\w+\.\w+)\.[\w.]+")
_SECTIONS = ("pre_tasks", "tasks", "post_tasks", "handlers", "block", "rescue", "always")


class Call(NamedTuple):
    """A playbook's use of a role."""

    role: Path
    entry: str
    given: set[str]
    """The variables that the playbook passes."""
    is_conditional: bool = False


@dataclass
class Survey:
    plays: list[tuple[Play, Place]] = field(default_factory=list)
    """Between them these load all that was reached, each after the place that asks for it."""
    modules: dict[str, Place] = field(default_factory=dict)
    """Those named with their collection."""
    findings: list[Finding] = field(default_factory=list)
    files: set[Path] = field(default_factory=set)
    roles: set[Path] = field(default_factory=set)
    calls: list[Call] = field(default_factory=list)
    has_computed_roles: bool = False
    has_foreign_roles: bool = False
    """Some role is not in the project."""

    @classmethod
    def of(cls, contents: Iterable[Content]) -> Self:
        survey = cls()
        for content in contents:
            survey.add(content, Place(content.path))
        return survey

    def add(self, content: Content, place: Place) -> None:
        if isinstance(content, Role):
            self._load_role(str(content.path), "main", [], place)
            self._role(content.path, "main")
        else:
            self.plays.append(({"import_playbook": str(content.path)}, place))
            self._playbook(content.path)

    def _is_new(self, file: Path) -> bool:
        is_new = file.resolve() not in self.files
        self.files.add(file.resolve())
        return is_new

    def _load(self, task: dict[str, Any], collections: list[Any], place: Place) -> None:
        play = {"hosts": "localhost", "collections": collections, "tasks": [task]}
        if all(play != known for known, _ in self.plays):
            self.plays.append((play, place))

    def _load_role(self, name: str, entry: str, collections: list[Any], place: Place) -> None:
        options = {"name": name} | ({} if entry == "main" else {"tasks_from": entry})
        self._load({"import_role": options}, collections, place)

    def _playbook(self, file: Path) -> None:
        for play in mappings(documents.read_or_nothing(file) if self._is_new(file) else None):
            for action, value in _actions(play):
                if action == "import_playbook" and _is_literal(value):
                    self._playbook(file.parent / value)
            for role in items(play, "roles"):
                if found := self._named_role(_role_name(role), file.parent, "main"):
                    self._call(found, "main", role)
            self._tasks([play], [file.parent], None, items(play, "collections"))

    def _named_role(self, name: str, beside: Path, entry: str) -> Path | None:
        if not _is_literal(name):
            self.has_computed_roles = True
        elif found := _find_role(name, beside):
            self._role(found, entry)
            return found
        else:
            self.has_foreign_roles = True
        return None

    def _call(self, role: Path, entry: str, use: Any) -> None:
        passed = [get(use, "vars"), use if text_at(use, "role") else None]
        given = {str(name) for each in passed if isinstance(each, dict) for name in each}
        entry = re.sub(r"\.ya?ml$", "", entry)
        self.calls.append(Call(role, entry, given, get(use, "when") is not None))

    def _role(self, role: Path, entry: str) -> None:
        self.roles.add(role.resolve())
        meta = find_file([role / "meta"], "main")
        metadata = documents.read_or_nothing(meta) if meta else None
        for dependency in items(metadata, "dependencies") if meta and self._is_new(meta) else ():
            self._named_role(_role_name(dependency), role.parent, "main")
        for folder, name in (("tasks", entry), ("handlers", "main")):
            if file := find_file([role / folder], name):
                self._file(file, [role / "tasks", role], role, items(metadata, "collections"))

    def _file(
        self, file: Path, folders: list[Path], role: Path | None, collections: list[Any]
    ) -> None:
        if self._is_new(file):
            tasks = items(documents.read_or_nothing(file))
            self._tasks(tasks, [file.parent, *folders], role, collections)

    def _tasks(
        self, tasks: list[Any], folders: list[Path], role: Path | None, collections: list[Any]
    ) -> None:
        for task in mappings(tasks):
            for section in _SECTIONS:
                self._tasks(items(task, section), folders, role, collections)
            self.modules = {
                key: place_of(key) for key in task if _QUALIFIED.fullmatch(str(key))
            } | self.modules
            for action, value in _actions(task):
                if action in ("include_tasks", "import_tasks"):
                    name = text_at(value) or text_at(value, "file")
                    self._include(action, name, folders, role, collections)
                elif action in ("include_role", "import_role"):
                    name, entry = text_at(value, "name"), text_at(value, "tasks_from") or "main"
                    found = self._named_role(name, role.parent if role else folders[-1], entry)
                    if found and not role:
                        self._call(found, entry, task)
                    if action == "include_role" and _is_literal(name) and _is_literal(entry):
                        self._load_role(str(found or name), entry, collections, place_of(name))

    def _include(
        self, action: str, name: str, folders: list[Path], role: Path | None, collections: list[Any]
    ) -> None:
        if not _is_literal(name):
            return
        candidates = [*(folder / name for folder in folders), folders[-1] / "tasks" / name]
        if not (file := next(filter(Path.is_file, candidates), None)):
            if action == "include_tasks" and not name.startswith("/"):
                message, remedy = f"There is no task file {name}.", "Correct the name."
                self.findings.append(Finding(place_of(name), "error", "ansible", message, remedy))
            return
        if action == "include_tasks":
            # Through its role where possible, which brings the role's own modules with it.
            if role and (file := file.resolve()).is_relative_to(tasks := role.resolve() / "tasks"):
                self._load_role(str(role), str(file.relative_to(tasks)), [], place_of(name))
            else:
                self._load({"import_tasks": str(file)}, collections, place_of(name))
        self._file(file, folders, role, collections)


def collection_of(name: str) -> str:
    return found[1] if (found := _QUALIFIED.fullmatch(name)) else ""


def _actions(task: dict[Any, Any]) -> Iterator[tuple[str, Any]]:
    return ((re.sub(r"^ansible\.(builtin|legacy)\.", "", str(k)), v) for k, v in task.items())


def _is_literal(name: Any) -> bool:
    return isinstance(name, str) and bool(name) and not re.search(r"[{=]", name)


def _role_name(entry: Any) -> str:
    return text_at(entry) or text_at(entry, "role") or text_at(entry, "name")


def _find_role(name: str, beside: Path) -> Path | None:
    folders = (beside / "roles", Path.cwd() / "roles", beside)
    return next(filter(Path.is_dir, (folder / name for folder in folders)), None) if name else None


def find_file(folders: list[Path], name: str) -> Path | None:
    endings = ("", ".yml", ".yaml", ".json")
    return next(filter(Path.is_file, (f / f"{name}{e}" for f in folders for e in endings)), None)
