# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Turn the bytes of a YAML or JSON file into documents, however an editor saved them.

Scalars are read as kubectl reads them, not as PyYAML would: dates, `8053:53` and `=` stay text.
"""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from .errors import InputError

with suppress(ImportError):  # connect() reports its absence.
    import yaml

_TAG = "tag:yaml.org,2002:"
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_SLIPS = (
    (r"^ *\t", "indent with plain spaces"),
    (r"\xa0", "replace the non-breaking space with a plain one"),
    (r"\{[{%]", "files are not templates, so render it with the template lookup into definition"),
    (r"^```", "remove the Markdown fence"),
    (r"^\s*//", "comments start with #, and JSON has none"),
)


def decode(data: bytes, source: str) -> str:
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), None)
    if not encoding and b"\0" in data[:2]:
        encoding = "utf-16-le" if data[0] else "utf-16-be"
    try:
        return data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{source}, line {line}: not valid Unicode; save it as UTF-8") from None


def parse(text: str, source: str) -> Iterator[tuple[str, Any]]:
    """Yield each document that is not empty, after words that say where it is."""
    # Files that were joined end to end have a byte order mark at the start of each.
    text = re.sub("(?m)^\ufeff+", "", text).rstrip("\x1a")
    if (values := _json_values(text, source)) is not None:
        for number, value in enumerate(values, 1):
            yield f"{source}, document {number}", value
        return
    number = 1
    try:
        loader = _loader(text)
        while loader.check_node():
            node = loader.get_node()
            if (document := loader.construct_document(node)) is not None:
                yield f"{source}, document {number}, line {node.start_mark.line + 1}", document
                number += 1
    except yaml.MarkedYAMLError as error:
        # Not str(error), which quotes the line, and the line may hold a secret.
        mark = error.problem_mark
        place = f", line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        problem = ", ".join(filter(None, (error.context, error.problem)))
        raise InputError(
            f"{source}, document {number}{place}: not valid YAML: {problem}{_hint(text, mark)}"
        ) from None
    except (yaml.YAMLError, ValueError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"{source}, document {number}: not valid YAML: {reason}") from None


def _hint(text: str, mark: Any) -> str:
    # A parser often stumbles one line after the slip.
    lines = "\n".join(text.splitlines()[max(0, mark.line - 1) : mark.line + 1]) if mark else ""
    return next((f"; {hint}" for slip, hint in _SLIPS if re.search(slip, lines, re.MULTILINE)), "")


def _json_values(text: str, source: str) -> list[Any] | None:
    """Read JSON as such, since YAML differs on tabs and escapes. Return None for anything else."""

    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        result = dict(pairs)
        for key, value in pairs:
            if result[key] is not value and result[key] != value:
                raise InputError(f"{source}: the key {key} is given twice")
        return result

    decoder, values, rest = json.JSONDecoder(object_pairs_hook=mapping), [], text.strip()
    while rest:
        if rest[0] not in "{[":
            return None
        try:
            value, end = decoder.raw_decode(rest)
        except ValueError:
            return None
        values.append(value)
        rest = rest[end:].lstrip()
    return values


def _loader(text: str) -> Any:
    class Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
        pass

    for name in ("timestamp", "value"):
        Loader.add_constructor(_TAG + name, lambda loader, node: node.value)
    for name in ("int", "float"):
        Loader.add_constructor(_TAG + name, _number)
    Loader.add_constructor(_TAG + "map", _mapping)
    Loader.add_implicit_resolver(_TAG + "int", re.compile("^0o[0-7]+$"), ["0"])
    return Loader(text)


def _number(loader: Any, node: Any) -> Any:
    if ":" in node.value:
        return node.value
    is_int = node.tag == _TAG + "int"
    return loader.construct_yaml_int(node) if is_int else loader.construct_yaml_float(node)


def _mapping(loader: Any, node: Any) -> dict[str, Any]:
    """Keep keys as they were typed, and refuse one that would silently override another."""
    if not isinstance(node, yaml.MappingNode):
        raise yaml.MarkedYAMLError(problem="expected a mapping", problem_mark=node.start_mark)
    own: dict[str, Any] = {}
    merged: dict[str, Any] = {}
    for key, value_node in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise yaml.MarkedYAMLError(problem="a key must be text", problem_mark=key.start_mark)
        value = loader.construct_object(value_node, deep=True)
        if key.tag == _TAG + "merge":
            for each in value if isinstance(value, list) else [value]:
                if not isinstance(each, dict):
                    problem = "only mappings can be merged"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                merged = each | merged
        elif key.value in own and own[key.value] != value:
            problem = f"the key {key.value} is given twice; is a --- missing?"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
        else:
            own[key.value] = value
    return merged | own
