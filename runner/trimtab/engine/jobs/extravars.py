"""Spells a job's variables so that Ansible reads back exactly the same data."""

import json
import re
from collections.abc import Mapping
from typing import Any

import yaml

from trimtab.engine.names.known import CONTESTED

_UNSAFE = "__ansible_unsafe"
_RESERVED_PREFIX = "__ansible_"
_JINJA = re.compile(r"\{[{%#]|^#jinja2:")  # the header can choose other delimiters


def dumps(variables: Mapping[str, Any]) -> str:
    """Give JSON, unless Ansible would take a key in it for its own or for a template."""
    if _has_special_key(variables):
        return yaml.dump(variables, Dumper=_Dumper, default_style='"', sort_keys=False)
    return json.dumps(variables)


def need_guard(variables: Mapping[str, Any]) -> bool:
    """Whether the play's process must have `names.guard` installed."""
    return CONTESTED in variables or _has_jinja_as_text(variables)


def _has_jinja_as_text(value: object) -> bool:
    if not isinstance(value, Mapping):
        return isinstance(value, list) and any(map(_has_jinja_as_text, value))
    if _is_marked_text(value):
        return bool(_JINJA.search(value[_UNSAFE]))
    return any(_JINJA.search(key) or _has_jinja_as_text(item) for key, item in value.items())


def _is_marked_text(value: Mapping[str, Any]) -> bool:
    return len(value) == 1 and isinstance(value.get(_UNSAFE), str)


def _has_special_key(value: object) -> bool:
    if isinstance(value, list):
        return any(map(_has_special_key, value))
    if not isinstance(value, dict) or _is_marked_text(value):
        return False
    return any(
        key.startswith(_RESERVED_PREFIX) or _JINJA.search(key) or _has_special_key(item)
        for key, item in value.items()
    )


class _Dumper(yaml.SafeDumper):
    def represent_marked(self, value: dict[str, Any]) -> yaml.Node:
        if not _is_marked_text(value):
            node = self.represent_dict(value)
            for key, _ in node.value:
                if _JINJA.search(key.value):  # a loop over the keys would evaluate it
                    key.tag = "!unsafe"
            return node
        text = value[_UNSAFE]
        # Under its tag Ansible reads "no" or "1" as another type. Such a text holds no template.
        looks_like = self.resolve(yaml.ScalarNode, text, (True, False))  # type: ignore[no-untyped-call]
        tag = "!unsafe" if looks_like == self.DEFAULT_SCALAR_TAG else self.DEFAULT_SCALAR_TAG
        return self.represent_scalar(tag, text)


_Dumper.add_representer(dict, _Dumper.represent_marked)
