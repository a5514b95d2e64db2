"""Reads a YAML file as people save it, and remembers which line each key stands on."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.scalars import value_of
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.text import as_text, line_of
from trimtab.errors import TrimtabError

Location = Sequence[str | int]

_VARIABLE = re.compile(r"\$(?:\{([^}\s]+)\}|([A-Za-z_][A-Za-z0-9_]*))")
_TAG = "tag:yaml.org,2002:"
_PLAIN = "!plain"


class _Loader(yaml.SafeLoader):
    """Reads values as ansible-operator and kubectl do. Keys name variables, so they stay text."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        self.flatten_mapping(node)
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                key.tag = f"{_TAG}str"
        return super().construct_mapping(node, deep)

    def resolve(self, kind: type[yaml.Node], value: str, implicit: tuple[bool, bool]) -> str:
        if kind is yaml.ScalarNode and implicit[0] and value != "<<":
            return f"{_TAG}null" if value_of(value) is None else _PLAIN
        return str(super().resolve(kind, value, implicit))  # type: ignore[no-untyped-call]


_Loader.add_constructor(_PLAIN, lambda _, node: value_of(node.value))
for _name in ("timestamp", "binary"):
    _Loader.add_constructor(_TAG + _name, lambda _, node: node.value)
for _name in ("unsafe", "vault"):
    _Loader.add_constructor(f"!{_name}", lambda _, node: {f"__ansible_{node.tag[1:]}": node.value})


class Source:
    def __init__(self, path: Path, environment: Mapping[str, str]) -> None:
        self.path = path
        text = _expand(_read(path), environment)
        try:
            loader = _Loader(text)
            documents = [node for node in _documents(loader) if node.tag != f"{_TAG}null"]
            self._root = documents[0] if documents else None
            self.warnings = [
                f"{path}:{extra.start_mark.line + 1}: only the first YAML document is read. "
                "Remove the --- above this line."
                for extra in documents[1:]
            ]
            self.warnings += self._repeated_keys()
            self.data = loader.construct_document(self._root) if self._root else None
        except yaml.MarkedYAMLError as error:
            raise TrimtabError(_syntax_error(path, text, error)) from None
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            raise TrimtabError(f"{path}:{line}: remove the control character here.") from None
        except (RecursionError, ValueError) as error:
            raise TrimtabError(f"{path}: cannot be read as YAML: {error}") from None

    def describe(self, location: Location, problem: str) -> str:
        """Return `file:line: key: problem`, at the nearest place that the file has."""
        node, line = self._root, self._root.start_mark.line if self._root else 0
        for step in location:
            if isinstance(node, yaml.SequenceNode) and isinstance(step, int):
                node = node.value[step]
                line = node.start_mark.line
            elif isinstance(node, yaml.MappingNode):
                pairs = {str(key.value).lower(): (key, value) for key, value in node.value}
                if str(step).lower() not in pairs:
                    break
                key, node = pairs[str(step).lower()]
                line = key.start_mark.line
        name = ".".join(step for step in location if isinstance(step, str))
        end = "" if problem.endswith((".", "?")) else "."
        return f"{self.path}:{line + 1}: {f'{name}: ' if name else ''}{problem}{end}"

    def _repeated_keys(self) -> Iterator[str]:
        pending, visited = [self._root], set()
        while pending:
            if id(node := pending.pop()) in visited:
                continue
            visited.add(id(node))
            if isinstance(node, yaml.SequenceNode):
                pending += node.value
            elif isinstance(node, yaml.MappingNode):
                seen = set()
                for key, value in node.value:
                    pending.append(value)
                    if str(key.value) in seen and key.value != "<<":
                        yield (
                            f"{self.path}:{key.start_mark.line + 1}: {key.value}: given twice, "
                            "and only the last counts. Does an entry lack its leading dash?"
                        )
                    seen.add(str(key.value))


def _documents(loader: _Loader) -> Iterator[yaml.Node]:
    while loader.check_node():
        if node := loader.get_node():
            yield node


def _read(path: Path) -> str:
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise TrimtabError(
            f"{path}: {error.strerror}. Name the watches file with --watches-file."
        ) from None
    try:
        return as_text(raw)
    except UnicodeDecodeError as error:
        line = line_of(error)
        raise TrimtabError(f"{path}:{line}: this is not UTF-8. Save the file as UTF-8.") from None


def _expand(text: str, environment: Mapping[str, str]) -> str:
    """Replace `$NAME` and `${NAME}`. What names no variable stays exactly as written."""
    return _VARIABLE.sub(lambda found: environment.get(found[1] or found[2], found[0]), text)


def _syntax_error(path: Path, text: str, error: yaml.MarkedYAMLError) -> str:
    line = mark.line if (mark := error.problem_mark or error.context_mark) else 0
    content = [*text.splitlines(), ""][line]
    if "\t" in content:
        remedy = "Use spaces, not tabs"
    elif "\N{NO-BREAK SPACE}" in text:
        remedy = "Replace the no-break spaces with plain ones"
    elif "{{" in content:
        remedy = "Put quotes around a value that starts with {{"
    else:
        remedy = "Check the indentation and the quotes on this line and the one above"
    return f"{path}:{line + 1}: not valid YAML: {error.problem}. {remedy}."
