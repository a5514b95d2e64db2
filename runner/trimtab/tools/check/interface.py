"""What the roles behind a watch declare as their input, in their argument specs."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from trimtab.config.schema import WatchEntry
from trimtab.engine.interface import Content, Role
from trimtab.run.variables import META, whole_name
from trimtab.tools.check import documents
from trimtab.tools.check.documents import UnreadableError, get, items, place_of, text_at
from trimtab.tools.check.findings import relative
from trimtab.tools.check.tasks import Call, Survey, find_file

Option = dict[Any, Any]

_INTERNAL = "(internal)"
_NOT_THE_SAME = "Give it the same type, choices and default in both, or rename one."
_WORDING = ("description", "version_added", "required")


class Declaration(NamedTuple):
    entry_point: Any
    given: set[str]
    """Variables that the playbook or the watch supplies."""
    is_conditional: bool = False


@dataclass
class Interface:
    options: dict[str, Option] = field(default_factory=dict)
    """Those that a resource's spec is to supply."""
    names: set[str] = field(default_factory=set)
    """Of all options, the role's own too."""
    is_declared: bool = False

    def declare(self, declaration: Declaration) -> None:
        self.is_declared = True
        options = public_options(declaration.entry_point)
        self.names.update(get(declaration.entry_point, "options") or ())
        for name, option in options.items():
            if name in declaration.given:
                continue
            known = self.options.setdefault(name, option | {"required": False})
            if _substance(known) != _substance(option):
                other = place_of(next(each for each in self.options if each == name)).file
                problem = f"The option {name} differs from that in {other}."
                raise UnreadableError(place_of(name), problem, _NOT_THE_SAME)
            known["required"] |= bool(option.get("required")) and not declaration.is_conditional


def interface_of(watch: WatchEntry, contents: list[Content | None]) -> Interface:
    """`contents` are what the watch runs, and what its finalizer does."""
    whole = whole_name(watch.gvk)
    given = {META, whole, f"{whole}_spec", *map(str, watch.vars)}
    at_the_end = given | set(map(str, watch.finalizer.vars if watch.finalizer else ()))
    interface = Interface()
    for content, supplied in zip(contents, (given, at_the_end), strict=False):
        for call in _calls(content):
            if (entry_point := get(_argument_specs(call.role), call.entry)) is not None:
                declaration = Declaration(entry_point, supplied | call.given, call.is_conditional)
                interface.declare(declaration)
    return interface


def public_options(parent: Any) -> dict[str, Option]:
    """Return the options below an entry point or an option, less those marked as the role's own."""
    options = get(parent, "options") or {}
    if not isinstance(options, dict):
        problem, remedy = "These options are not a mapping.", "Write `NAME: {type: str}` for each."
        raise UnreadableError(place_of(parent, "options"), problem, remedy)
    for name, option in options.items():
        if not isinstance(name, str):
            problem = f"YAML reads the name of an option as {name}."
            raise UnreadableError(place_of(parent, "options"), problem, "Put it in quotes.")
        if not isinstance(option, dict | None):
            problem = f"The option {name} is not a mapping."
            raise UnreadableError(place_of(name), problem, f"Write `{name}: {{type: str}}`.")
    return {
        name: option or {}
        for name, option in options.items()
        if not description_of(option).lower().startswith(_INTERNAL)
    }


def description_of(option: Any) -> str:
    paragraphs = items(option, "description") or [text_at(option, "description")]
    return " ".join(str(each).strip() for each in paragraphs)


def _calls(content: Content | None) -> Iterator[Call]:
    if isinstance(content, Role):
        yield Call(content.path, "main", set())
    elif content:
        yield from Survey.of([content]).calls


def _argument_specs(role: Path) -> Any:
    file = find_file([role / "meta"], "argument_specs") or find_file([role / "meta"], "main")
    if not file:
        return None
    content = next(iter(documents.read(relative(file))), None)
    specs = get(content, "argument_specs")
    if file.stem != "main" and content is not None and not isinstance(specs, dict):
        problem = "This file has no mapping called argument_specs, so Ansible ignores it."
        remedy = "Put the options under `argument_specs: {main: {options: ...}}`."
        raise UnreadableError(place_of(content), problem, remedy)
    return specs


def _substance(option: Option) -> Option:
    return {"type": "str"} | {key: value for key, value in option.items() if key not in _WORDING}
