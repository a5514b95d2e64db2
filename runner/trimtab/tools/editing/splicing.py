"""Changes YAML by replacing only the text of what differs, at the places that the parser reports.

Loading and dumping a whole file, even with a round-trip library, re-indents and re-wraps lines that
nobody asked to change.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import yaml

from trimtab.tools.editing.yaml_text import Style, dump, indent, inline

_MARKER = re.compile(r"^# ?\+kubebuilder:scaffold:|\Z", re.MULTILINE)


@dataclass
class _Node:
    event: Any
    start: int
    end: int
    """Just after its last character, and so before any comment."""
    children: list["_Node"] = field(default_factory=list)

    @property
    def is_block(self) -> bool:
        return bool(self.children) and not self.event.flow_style

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.event, yaml.MappingStartEvent)

    def pairs(self) -> Iterator[tuple["_Node", "_Node"]]:
        return zip(self.children[::2], self.children[1::2], strict=True)

    def walk(self) -> Iterator["_Node"]:
        yield self
        for child in self.children:
            yield from child.walk()


class _Splice(NamedTuple):
    start: int
    end: int
    text: str


def same(one: Any, other: Any) -> bool:
    """Compare as JSON does, where true is not 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def spliced(text: str, old: list[Any], new: list[Any]) -> str:
    """Turn `text`, whose documents are `old`, into one that holds `new`. Aliases are left alone."""
    text += "" if text.endswith("\n") or not text else "\n"
    source = _Source(text)
    if old:
        splices = [
            s for each in zip(source.roots, old, new, strict=True) for s in source.fit(*each)
        ]
    else:
        place = next(_MARKER.finditer(text)).start()
        splices = [_Splice(place, place, "---\n".join(map(dump, new)))]
    parts, done = [], 0
    for splice in sorted(splices, key=lambda each: (each.start, each.end)):
        parts += [text[done : splice.start], splice.text]
        done = splice.end
    return "".join([*parts, text[done:]])


class _Source:
    def __init__(self, text: str) -> None:
        self._text = text
        events = iter(yaml.parse(text, yaml.SafeLoader))
        roots = [self._read(e, events) for e in events if isinstance(e, yaml.NodeEvent)]
        self.roots = [root for root in roots if root.end > root.start]
        nodes = [node for root in self.roots for node in root.walk()]
        self._style, self._without_scalars = self._style_of(nodes), self._blanked(nodes)

    def _read(self, event: Any, events: Iterator[Any]) -> _Node:
        node = _Node(event, event.start_mark.index, event.end_mark.index)
        if isinstance(event, yaml.CollectionStartEvent):
            while not isinstance(inner := next(events), yaml.CollectionEndEvent):
                node.children.append(self._read(inner, events))
            node.end = node.children[-1].end if node.is_block else inner.end_mark.index  # type: ignore[union-attr]
        else:  # a block of text takes in the blank lines below it
            node.end = node.start + len(self._text[node.start : node.end].rstrip())
        return node

    def _style_of(self, nodes: list[_Node]) -> Style:
        nested = [
            (value.is_mapping, self._column_of(value) - self._column_of(node))
            for node in nodes
            if node.is_block and node.is_mapping
            for _, value in node.pairs()
            if value.is_block
        ]
        return Style(
            step=next((step for is_mapping, step in nested if is_mapping), 2),
            indents_lists=next((step > 0 for is_mapping, step in nested if not is_mapping), True),
            has_inline_lists=any(n.children and not (n.is_block or n.is_mapping) for n in nodes),
        )

    def _blanked(self, nodes: list[_Node]) -> str:
        """Return the text with spaces for its scalars, so that each # in it starts a comment."""
        characters = list(self._text)
        for node in (each for each in nodes if isinstance(each.event, yaml.ScalarEvent)):
            start = self._line_end(node.start) if node.event.style in ("|", ">") else node.start
            characters[start : node.end] = re.sub(".", " ", self._text[start : node.end])
        return "".join(characters)

    def fit(self, node: _Node, old: Any, new: Any, key: _Node | None = None) -> Iterator[_Splice]:
        """`key` is the node's own, if it is in a block mapping."""
        if same(old, new) or isinstance(node.event, yaml.AliasEvent):
            return
        if node.children and new and isinstance(old, dict) and isinstance(new, dict):
            splices = self._fit_mapping(node, old, new)
        elif node.children and new and isinstance(old, list) and isinstance(new, list):
            splices = self._fit_list(node, old, new)
        else:
            splices = None
        if splices is None:
            splice = self._replace(node, new, key)
            line = splice.start - self._column(splice.start)
            splices = [_Splice(line, line, self._comments(splice.start, node.end)), splice]
        yield from splices

    def _fit_mapping(
        self, node: _Node, old: dict[Any, Any], new: dict[Any, Any]
    ) -> list[_Splice] | None:
        if not node.is_block and old.keys() - new.keys():
            return None
        splices, written = list[_Splice](), set()
        for key, value in node.pairs():
            written.add(name := getattr(key.event, "value", None))
            if name in old and name in new:
                splices += self.fit(value, old[name], new[name], key if node.is_block else None)
            elif name in old:
                splices.append(self._remove(key.start, value.end))
        added = {
            name: value
            for name, value in new.items()
            if name not in written and not (name in old and same(old[name], value))
        }
        return [*splices, self._append(node, added)] if added else splices

    def _fit_list(self, node: _Node, old: list[Any], new: list[Any]) -> list[_Splice] | None:
        if len(old) == len(new) and all(isinstance(each, dict) for each in (*old, *new)):
            return [
                s for each in zip(node.children, old, new, strict=True) for s in self.fit(*each)
            ]
        splices, kept, line = [], 0, node.children[0].start - self._column(node.children[0].start)
        for child, item in zip(node.children, old, strict=True):
            index = next((i for i in range(kept, len(new)) if same(item, new[i])), None)
            if index != kept and not node.is_block:
                return None
            if index is None:
                splices.append(self._remove(child.start, child.end))
            else:
                if before := new[kept:index]:
                    text = indent(dump(before, self._style), self._column_of(node))
                    splices.append(_Splice(line, line, text))
                kept = index + 1
            line = self._line_end(child.end) + 1
        return [*splices, self._append(node, new[kept:])] if new[kept:] else splices

    def _remove(self, start: int, end: int) -> _Splice:
        end = self._line_end(end) + 1
        return _Splice(start - self._column(start), end, self._comments(start, end))

    def _comments(self, start: int, end: int) -> str:
        """Return the comments of a part that goes, each on a line of its own."""
        found = re.findall("#.*", self._without_scalars[start:end])
        line = self._text[start - self._column(start) : start]
        return indent("".join(f"{each}\n" for each in found), len(line) - len(line.lstrip()))

    def _append(self, node: _Node, added: Any) -> _Splice:
        last = node.children[-1]
        if not node.is_block:
            return _Splice(last.end, last.end, f", {inline(added)[1:-1]}")
        column, place = self._column_of(node), self._line_end(last.end) + 1
        # Comments that are indented further belong to the last entry.
        deeper = re.compile(rf"( {{{column + 1},}}#.*\n)*").match(self._text, place)
        place = deeper.end() if deeper else place
        is_spaced = not node.is_mapping and len(node.children) > 1
        is_spaced = is_spaced and "\n\n" in self._text[node.children[-2].end : last.start]
        parts = [added] if node.is_mapping else [[each] for each in added]
        text = "".join("\n" * is_spaced + dump(part, self._style) for part in parts)
        return _Splice(place, place, indent(text, column))

    def _replace(self, node: _Node, new: Any, key: _Node | None) -> _Splice:
        if key is None or (node.children and not node.is_block):
            return _Splice(node.start, node.end, inline(new))
        start, end = self._text.index(":", key.end) + 1, self._line_end(node.end)
        first, _, rest = dump({"_": new}, self._style).removeprefix("_:").partition("\n")
        comment = self._text[node.end : end].rstrip()
        below = f"\n{indent(rest, self._column(key.start))}".removesuffix("\n")
        return _Splice(start, end, f"{first}{comment}{below}")

    def _column_of(self, block: _Node) -> int:
        if block.is_mapping:
            return self._column(block.children[0].start)
        return self._column(self._text.rindex("-", 0, block.event.end_mark.index + 1))

    def _column(self, index: int) -> int:
        return index - self._text.rfind("\n", 0, index) - 1

    def _line_end(self, index: int) -> int:
        return self._text.index("\n", index)
