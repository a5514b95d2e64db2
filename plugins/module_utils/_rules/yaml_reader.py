# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Builds JSON values from a YAML parser's events, as kubectl does.

PyYAML's own constructor merges in another order, refuses an anchor that is defined again, and
cannot be stopped at a limit: its composer overflows the C stack on deep input.
"""

from __future__ import annotations

import base64
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from . import limits
from .scalars import Scalar, as_json_number, as_key, resolve

with suppress(ImportError):  # connect() reports its absence.
    import yaml

_TAG = "tag:yaml.org,2002:"
_TAGGED_TYPES = {"bool": (bool,), "int": (int,), "float": (int, float), "null": (type(None),)}

OnRepeat = Callable[[str, bool, Any], None]
"""Told of a key that is given another value: the key, whether it is at the top, and its mark."""


class UnreadableError(Exception):
    """What is wrong at `mark`, in words that quote nothing of the text."""

    def __init__(self, problem: str, mark: Any) -> None:
        super().__init__(problem)
        self.mark = mark


class _Anchored(NamedTuple):
    value: Any
    values: int
    size: int
    height: int


class Reader:
    """Reads one text. `size` is a lower bound of the bytes that it would take as JSON."""

    def __init__(self, text: str, on_repeat: OnRepeat, object_bytes: int) -> None:
        self._next = _parser(_without_escaped_apostrophes(text)).get_event
        self._on_repeat, self._object_bytes = on_repeat, object_bytes
        self._anchors: dict[str, _Anchored | None] = {}
        self._values = self._aliased = self._size = self._deepest = self._object_start = 0

    def documents(self) -> Iterator[tuple[int, Any]]:
        """Yield each document after the number of its first line."""
        while event := self._next():
            if isinstance(event, yaml.DocumentStartEvent):
                self._anchors.clear()
                root = self._next()
                yield root.start_mark.line + 1, _as_json(self._node(root, 0, is_object=True))

    def _node(self, event: Any, depth: int, *, is_object: bool = False) -> Any:
        """`is_object` holds for a document, and for the items of one that is a list or a List."""
        if is_object:
            self._object_start = self._size
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        if not event.anchor:
            return self._content(event, depth, is_object)
        self._anchors[event.anchor] = None
        values, size, deepest, self._deepest = self._values, self._size, self._deepest, depth
        value = self._content(event, depth, is_object)
        if self._anchors[event.anchor] is None:  # Unless it was defined again inside.
            self._anchors[event.anchor] = _Anchored(
                value, self._values - values, self._size - size, self._deepest - depth
            )
        self._deepest = max(deepest, self._deepest)
        return value

    def _content(self, event: Any, depth: int, is_object: bool) -> Any:
        if event.tag and event.tag != "!" and not event.tag.startswith(_TAG):
            # kubectl would store !vault's ciphertext, and nothing at all for `password: !abc`.
            raise _invalid("a tag means nothing here; quote a value that starts with !", event)
        self._values += 1
        if isinstance(event, yaml.ScalarEvent):
            self._grow(len(event.value) + 1, event)
            return _scalar(event)
        self._grow(1, event)
        self._descend(depth + 1, event)
        if isinstance(event, yaml.MappingStartEvent):
            return self._mapping(depth + 1, is_object)
        items = []
        while not isinstance(event := self._next(), yaml.SequenceEndEvent):
            items.append(_as_json(self._node(event, depth + 1, is_object=is_object)))
        return items

    def _mapping(self, depth: int, is_object: bool) -> dict[str, Any]:
        """What comes later wins, be it a key or a merge."""
        mapping: dict[str, Any] = {}
        own: set[str] = set()
        while not isinstance(event := self._next(), yaml.MappingEndEvent):
            key = self._node(event, depth)
            if key is None or isinstance(key, (dict, list)):
                raise _invalid("a key must be text", event)
            value = self._node(self._next(), depth, is_object=is_object and key == "items")
            if key == "<<" and _is_merge(event):
                for merged in reversed(value) if isinstance(value, list) else [value]:
                    if not isinstance(merged, dict):
                        raise _invalid("only mappings can be merged", event)
                    mapping |= merged
                continue
            key, value = as_key(key), _as_json(value)
            if key in own and mapping[key] != value:
                self._on_repeat(key, is_object, event.start_mark)
            own.add(key)
            mapping[key] = value
        return mapping

    def _alias(self, event: Any, depth: int) -> Any:
        if not (anchored := self._anchors.get(event.anchor)):
            raise _invalid(
                "an alias has no finished anchor before it; quote a value that starts with *", event
            )
        self._values += anchored.values
        self._aliased += anchored.values
        if self._aliased > limits.ALIASED_VALUES or self._size + anchored.size > limits.FILE_BYTES:
            raise UnreadableError(limits.TOO_MANY_ALIASES, event.start_mark)
        self._grow(anchored.size, event, "with its aliases expanded, ")
        self._descend(depth + anchored.height, event)
        return _copy(anchored.value)

    def _grow(self, size: int, event: Any, cause: str = "") -> None:
        self._size += size
        if self._size - self._object_start > self._object_bytes:
            raise UnreadableError(cause + limits.OBJECT_TOO_LARGE, event.start_mark)

    def _descend(self, depth: int, event: Any) -> None:
        self._deepest = max(self._deepest, depth)
        if depth > limits.DEPTH:
            raise UnreadableError(limits.TOO_DEEP, event.start_mark)


def _parser(text: str) -> Any:
    return getattr(yaml, "CBaseLoader", yaml.BaseLoader)(text)


def _invalid(problem: str, event: Any) -> Exception:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)


def _is_merge(key: Any) -> bool:
    return isinstance(key, yaml.ScalarEvent) and (
        key.tag in ("!", f"{_TAG}merge") or not (key.tag or key.style)
    )


def _scalar(event: Any) -> Scalar:
    text: str = event.value
    if not event.tag:
        return text if event.style else resolve(text)
    tag = event.tag.removeprefix(_TAG)
    if tag == "binary":
        try:
            return base64.b64decode(re.sub("[\r\n]", "", text), validate=True).decode()
        except ValueError:
            raise _invalid("!!binary needs UTF-8 text in base64", event) from None
    if tag not in _TAGGED_TYPES:
        return text
    value: Any = resolve(text)
    if type(value) not in _TAGGED_TYPES[tag]:
        raise _invalid(f"the value is no !!{tag}", event)
    return float(value) if tag == "float" else value


def _as_json(value: Any) -> Any:
    return as_json_number(value) if type(value) in (int, float) else value


def _copy(value: Any) -> Any:
    """Whoever edits one place, such as an image, must not edit those that alias it."""
    if isinstance(value, dict):
        return {key: _copy(item) for key, item in value.items()}
    return [_copy(item) for item in value] if isinstance(value, list) else value


def _without_escaped_apostrophes(text: str) -> str:
    r"""Go takes \' inside double quotes, and PyYAML does not."""
    if "\\'" not in text:
        return text
    parts, done, depth = [], 0, 0
    parser = _parser(text.replace("\\'", "/'"))  # It has the same shape, and no such escape.
    with suppress(yaml.YAMLError):  # The reading proper will meet it too.
        while depth <= limits.DEPTH and (event := parser.get_event()):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if getattr(event, "style", None) == '"':
                start, end = event.start_mark.index, event.end_mark.index
                parts += [text[done:start], re.sub(r"(\\\\)|\\(')", r"\1\2", text[start:end])]
                done = end
    return "".join([*parts, text[done:]])
