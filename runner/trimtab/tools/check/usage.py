"""Which variables a watch's roles and playbooks read, set and give defaults for.

Wherever that cannot be told, it errs towards "is read" and "is set".
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Self

import jinja2
from jinja2 import nodes

from trimtab.config.schema import WatchEntry
from trimtab.engine.interface import Content
from trimtab.tools.check import documents
from trimtab.tools.check.documents import UnreadableError, place_of, texts_in
from trimtab.tools.check.findings import Place
from trimtab.tools.check.tasks import Survey

Chain = tuple[str, ...]
"""A variable, and the keys that lead into it. All that is below its end is read."""
ONLY_TESTED = ""
"""Ends a chain of which a template only asks whether it is there."""

_JINJA = re.compile(r"\{[{%]")
_WORD = re.compile(r"\w+")
_FILE_NAME = re.compile(r"[\w.-]+\.(?:j2|ya?ml|json)\b")
_BARE = {"when", "changed_when", "failed_when", "break_when", "until", "that", "var"}
_NAMES_A_VARIABLE = {"register", "loop_var", "index_var"}
_SETS_VARIABLES = {"vars", "set_fact"}
_BINDS = ("name", "names", "target")
_BY_NAME = re.compile("vars|hostvars|varnames")
_NOT_CONTENT = {"config", "deploy", "docs", "molecule", "node_modules", "test", "tests", "venv"}
_ROLE_EXTRAS = {"molecule", "tests"}
_ENVIRONMENT = jinja2.Environment(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"])


@dataclass
class Usage:
    reads: dict[Chain, Place] = field(default_factory=dict)
    defaults: dict[str, list[tuple[Any, Place]]] = field(default_factory=lambda: defaultdict(list))
    """From the roles' `defaults`."""
    fallbacks: dict[Chain, list[tuple[Any, Place]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    """From `| default(...)`."""
    assigned: set[str] = field(default_factory=set)
    """Set by a task, a play or a file of variables. A field of the spec outranks all of these."""
    local: set[str] = field(default_factory=set)
    """Set inside a template."""
    mentioned: set[str] = field(default_factory=set)
    """Words that may be read: in a template's quotes, or in a file that is not understood."""
    words: set[str] = field(default_factory=set)
    """Every word of every value."""
    reads_by_name: bool = False
    """Some variable's name is computed, so any word may be one."""
    is_partial: bool = False
    """Some of the content is not in the project."""
    is_too_wide: bool = False
    """Some role's name is computed, so all of the project's are counted."""

    @classmethod
    def of(cls, watch: WatchEntry, contents: Iterable[Content | None]) -> Self:
        usage, survey = cls(), Survey.of(filter(None, contents))
        usage.is_partial, usage.is_too_wide = survey.has_foreign_roles, survey.has_computed_roles
        roles = {*survey.roles, *(_all_roles() if survey.has_computed_roles else ())}
        for role in sorted(roles):
            usage._add_role(role)
        for file in sorted(survey.files):
            if not any(map(file.is_relative_to, roles)):
                usage._add_yaml(file)
        for entry in filter(None, (watch, watch.finalizer)):
            usage._add_value({"vars": entry.vars})
        usage._add_named_files(roles, survey.files)
        return usage

    def _add_role(self, role: Path) -> None:
        for file in _files_below(role, _ROLE_EXTRAS):
            part = file.relative_to(role).parts[0]
            if part == "defaults":
                self._add_defaults(file)
            elif part in ("tasks", "handlers", "vars") or (part, file.stem) == ("meta", "main"):
                self._add_yaml(file)
            elif part == "templates":
                self._add_template(_text_of(file), Place(file))
            elif part != "meta" and file.parent != role:
                self._add_unknown(file)

    def _add_named_files(self, roles: set[Path], seen: set[Path]) -> None:
        """Templates and files of variables may lie anywhere, and a task then names them."""
        others = [f for f in _files_below(Path.cwd(), {*_NOT_CONTENT, "roles"}) if f not in seen]
        named = {name for word in self.words for name in _FILE_NAME.findall(word)}
        for file in others:
            is_beside = {"group_vars", "host_vars", "templates", "vars"} & set(file.parts[-3:-1])
            if (is_beside or file.name in named) and not any(map(file.is_relative_to, roles)):
                self._add_unknown(file)
                if isinstance(content := documents.read_or_nothing(file), dict):
                    self.local.update(map(str, content))

    def _add_unknown(self, file: Path) -> None:
        self.mentioned.update(_WORD.findall(_text_of(file)))

    def _add_defaults(self, file: Path) -> None:
        if isinstance(content := documents.read_or_nothing(file), dict):
            for name, value in content.items():
                self.defaults[str(name)].append((value, place_of(name)))
                self._add_texts(value)

    def _add_yaml(self, file: Path) -> None:
        content = documents.read_or_nothing(file)
        if content is None:
            self._add_unknown(file)
        elif isinstance(content, dict) and file.parent.name != "meta":
            self.assigned.update(map(str, content))
        self._add_value(content)

    def _add_value(self, value: Any) -> None:
        if isinstance(value, list):
            for item in value:
                self._add_value(item)
        elif isinstance(value, dict):
            for key, item in value.items():
                self._add_entry(key, item, value)
        elif isinstance(value, str):
            self._add_template(value, place_of(value))

    def _add_entry(self, key: Any, value: Any, parent: dict[Any, Any]) -> None:
        name = str(key).rpartition(".")[2]
        if name in _BARE:
            for text in texts_in(value):
                self._add_template(text if _JINJA.search(text) else f"{{{{{text}}}}}", text.place)
        elif name in _NAMES_A_VARIABLE:
            self.assigned.add(str(value))
        elif name in _SETS_VARIABLES:
            names = value if isinstance(value, dict) else re.findall(r"(\w+)=", str(value))
            self.assigned.update(map(str, names))
        elif name == "include_vars":
            self.assigned.add(documents.text_at(value, "name"))
        elif name == "role":
            self.assigned.update(map(str, parent.keys() - {"role", "name", "tags", "vars", "when"}))
        if _JINJA.search(str(key)):
            self._add_value(key)
        self._add_value(value)

    def _add_texts(self, value: Any) -> None:
        for text in texts_in(value):
            self._add_template(text, text.place)

    def _add_template(self, text: str, start: Place) -> None:
        self.words.update(_WORD.findall(text), _FILE_NAME.findall(text))
        if not _JINJA.search(text):
            return
        if (tree := _parse(str(text))) is None:
            self.mentioned.update(_WORD.findall(text))
        else:
            self._visit(tree, start)

    def _visit(self, node: nodes.Node, start: Place, end: Chain = ()) -> None:
        place = start._replace(line=start.line + (node.lineno or 1) - 1)
        children = list(node.iter_child_nodes())
        if isinstance(node, nodes.Name) and node.ctx != "load":
            self.local.add(node.name)
        elif chain := _chain(node):
            self.reads.setdefault((*chain, *end), place)
            self.reads_by_name |= bool(_BY_NAME.fullmatch(chain[0]))
            self.mentioned.update(chain[1:] if "spec" in chain or "vars" in chain[0] else ())
            return
        elif isinstance(node, nodes.Const) and isinstance(node.value, str):
            self.mentioned.update(_WORD.findall(node.value))
            self.reads_by_name |= bool(_BY_NAME.fullmatch(node.value.rpartition(".")[2]))
        elif isinstance(node, nodes.Getattr):  # of something computed
            self.mentioned.add(node.attr)
        elif isinstance(node, nodes.Call) and isinstance(node.node, nodes.Getattr):
            children[0] = node.node.node  # a method is no key
        elif isinstance(node, nodes.Test) and node.name in ("defined", "undefined"):
            self._visit(children.pop(0), start, (ONLY_TESTED,))
        elif isinstance(node, nodes.Filter) and node.name in ("default", "d"):
            chain = _chain(node.node) if node.node else ()
            if chain and len(node.args) == 1 and isinstance(node.args[0], nodes.Const):
                self.fallbacks[chain].append((node.args[0].value, place))
        elif isinstance(node, nodes.Macro | nodes.Import | nodes.FromImport):
            self.local.update(_WORD.findall(str([v for _, v in node.iter_fields(only=_BINDS)])))
        for child in children:
            self._visit(child, start)


def is_template(value: Any) -> bool:
    """Say whether Ansible would compute any part of a value."""
    if isinstance(value, dict | list):
        return any(
            map(is_template, [*value, *value.values()] if isinstance(value, dict) else value)
        )
    return isinstance(value, str) and bool(re.search(r"\{[{%#]|^\$ANSIBLE_VAULT", value))


def _chain(node: nodes.Node) -> Chain:
    if isinstance(node, nodes.Name):
        return (node.name,)
    if isinstance(node, nodes.Getattr):
        key = node.attr
    elif isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Const):
        key = node.arg.value
    else:
        return ()
    above = _chain(node.node) if isinstance(key, str) else ()
    return (*above, key) if above else ()


@cache
def _parse(text: str) -> nodes.Template | None:
    try:
        return _ENVIRONMENT.parse(text)
    except (jinja2.TemplateSyntaxError, RecursionError):
        return None


def _all_roles() -> Iterator[Path]:
    return (tasks.parent.resolve() for tasks in Path("roles").rglob("tasks"))


def _files_below(root: Path, skipped: set[str]) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = sorted(n for n in subfolders if n not in skipped and n[0] not in "._")
        yield from filter(Path.is_file, (Path(folder, name) for name in sorted(names)))


def _text_of(file: Path) -> str:
    try:
        return documents.read_text(file)
    except UnreadableError:  # such as a picture
        return ""
