"""Writes YAML that kubectl, Helm and Ansible all read back as the same value."""

import json
import re
import sys
from dataclasses import dataclass
from typing import Any

import yaml

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.scalars import value_of

_FOLD_AT = 80
# Helm deletes this from whatever it renders, so it is written with an escape.
_HELM_DROPS = "<no value>"
_FITS_NO_BLOCK = re.compile(rf"^\s|\n\n$|[\x85\u2028\u2029]|{_HELM_DROPS}")
_WORD = re.compile(r"[\w./-]+")


@dataclass(frozen=True)
class Style:
    step: int = 2
    indents_lists: bool = True
    has_inline_lists: bool = False
    """Whether a short list of words goes on one line."""


_USUAL = Style()


class _Dumper(yaml.SafeDumper):
    look: Style

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless and not self.look.indents_lists)

    def write_folded(self, text: str) -> None:
        self.best_width = (self.indent or 0) + _FOLD_AT - 10
        super().write_folded(text)
        self.best_width = sys.maxsize

    def represent_text(self, text: str) -> yaml.Node:
        style = None
        if _FITS_NO_BLOCK.search(text) or not isinstance(value_of(text), str):
            style = '"'
        elif "\n" in text:
            style = "|"
        elif " " in text and len(text) > _FOLD_AT:
            style = ">"
        return self.represent_scalar("tag:yaml.org,2002:str", str(text), style)

    def represent_items(self, items: list[Any]) -> yaml.Node:
        are_words = all(not each or _WORD.fullmatch(str(each)) for each in items)
        is_inline = self.look.has_inline_lists and are_words and len(str(items)) < _FOLD_AT
        return self.represent_sequence("tag:yaml.org,2002:seq", items, is_inline)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_multi_representer(str, _Dumper.represent_text)
_Dumper.add_representer(list, _Dumper.represent_items)


def dump(value: Any, style: Style = _USUAL) -> str:
    """Return one document, without markers. A list at the top is never on one line."""
    if isinstance(value, list) and value:
        return "".join(f"- {indent(dump(each, style), 2).lstrip(' ')}" for each in value)
    text = yaml.dump(
        value,
        Dumper=type("Dumper", (_Dumper,), {"look": style}),
        indent=style.step,
        width=sys.maxsize,
        allow_unicode=True,
        sort_keys=False,
    )
    return re.sub(r"(?m)^\.\.\.\n\Z", "", text).replace(_HELM_DROPS, rf"\x3c{_HELM_DROPS[1:]}")


def inline(value: Any) -> str:
    """Return a value as it is written inside brackets or braces."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{inline(k)}: {inline(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(inline, value))}]"
    if isinstance(value, str) and not _WORD.fullmatch(value):
        return json.dumps(value, ensure_ascii=not value.isprintable())
    return dump(value).strip()


def indent(text: str, columns: int) -> str:
    return re.sub(r"(?m)^(?=.)", " " * columns, text)
