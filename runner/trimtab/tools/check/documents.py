"""Reads YAML so that each piece of text remembers its place."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import yaml

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.scalars import value_of
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.text import as_text, line_of
from trimtab.tools.check.findings import Place

_TAG = "tag:yaml.org,2002:"
_PLAIN = "!plain"


class Text(str):
    place: Place

    @classmethod
    def at(cls, place: Place, content: str) -> Self:
        text = cls(content)
        text.place = place
        return text


class UnreadableError(Exception):
    def __init__(self, place: Place, problem: str, remedy: str) -> None:
        self.place, self.problem, self.remedy = place, problem, remedy


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    file: Path
    first_line: int

    def construct_text(self, node: yaml.Node) -> Text:
        place = Place(self.file, self.first_line + node.start_mark.line)
        return Text.at(place, node.value if isinstance(node, yaml.ScalarNode) else "")


# None stands for unknown tags, such as Ansible's !vault.
for _tag in (f"{_TAG}str", f"{_TAG}timestamp", f"{_TAG}value", None):
    _Loader.add_constructor(_tag, _Loader.construct_text)


class _ManifestLoader(_Loader):
    """Reads scalars as kubectl does. Ansible's own files follow PyYAML."""

    def resolve(self, kind: type[yaml.Node], value: str, implicit: tuple[bool, bool]) -> str:
        if kind is yaml.ScalarNode and implicit[0] and value != "<<":
            return f"{_TAG}str" if isinstance(value_of(value), str) else _PLAIN
        return str(super().resolve(kind, value, implicit))


_ManifestLoader.add_constructor(_PLAIN, lambda _, node: value_of(node.value))


def read_text(file: Path) -> str:
    try:
        return re.sub("(?m)^\ufeff+", "", as_text(file.read_bytes())).rstrip("\x1a")
    except OSError as error:
        raise UnreadableError(Place(file), f"{error.strerror}.", "Make it readable.") from None
    except UnicodeDecodeError as error:
        place = Place(file, line_of(error))
        raise UnreadableError(place, "Not UTF-8.", "Save it as UTF-8.") from None


def read(file: Path) -> list[Any]:
    return parse(read_text(file), Place(file))


def read_manifests(file: Path) -> list[Any]:
    return parse_manifests(read_text(file), Place(file))


def parse_manifests(text: str, start: Place) -> list[Any]:
    return parse(text, start, _ManifestLoader)


def read_or_nothing(file: Path) -> Any:
    """Return the first document, for files whose faults another check reports."""
    try:
        return next(iter(read(file)), None)
    except UnreadableError:
        return None


def parse(text: str, start: Place, dialect: type[_Loader] = _Loader) -> list[Any]:
    loader, documents = dialect(str(text)), []
    loader.file, loader.first_line = start
    try:
        while loader.check_data():
            documents.append(loader.get_data())
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise UnreadableError(
            Place(start.file, start.line + (mark.line if mark else 0)),
            f"Not valid YAML: {problem}.",
            "Indent with plain spaces, and check the quotes on this line and the one above.",
        ) from None
    return [document for document in documents if document is not None]


def get(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(value: Any, *path: str) -> str:
    found = get(value, *path)
    return found if isinstance(found, str) else ""


def items(value: Any, *path: str) -> list[Any]:
    found = get(value, *path)
    return found if isinstance(found, list) else []


def mappings(value: Any, *path: str) -> Iterator[dict[Any, Any]]:
    return (each for each in items(value, *path) if isinstance(each, dict))


def texts_in(value: Any) -> Iterator[Text]:
    """Yield the text at any depth, without the keys."""
    if isinstance(value, Text):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)


def place_of(value: Any, *path: str) -> Place:
    """Return the place of the deepest key of `path` that `value` has, or else of `value`."""
    nearest = next(iter(value), None) if isinstance(value, dict) else value
    for key in path:
        if not isinstance(value, dict) or key not in value:
            break
        nearest, value = next(each for each in value if each == key), value[key]
    return nearest.place if isinstance(nearest, Text) else Place(Path())
