"""Spells a job's variables so that Ansible reads back exactly the same data."""

import json
from collections.abc import Mapping
from typing import Any

import yaml

_UNSAFE = "__ansible_unsafe"
_RESERVED_PREFIX = "__ansible_"


def dumps(variables: Mapping[str, Any]) -> str:
    """Give JSON, unless the data has keys that Ansible's JSON reader would take as its own."""
    text = json.dumps(variables)
    if f'"{_RESERVED_PREFIX}' in text and _has_reserved_key(variables):
        return yaml.dump(variables, Dumper=_Dumper, default_style='"', sort_keys=False)
    return text


def _is_marked_text(value: Mapping[str, Any]) -> bool:
    return len(value) == 1 and isinstance(value.get(_UNSAFE), str)


def _has_reserved_key(value: object) -> bool:
    if isinstance(value, list):
        return any(map(_has_reserved_key, value))
    if not isinstance(value, dict) or _is_marked_text(value):
        return False
    return any(
        key.startswith(_RESERVED_PREFIX) or _has_reserved_key(item) for key, item in value.items()
    )


class _Dumper(yaml.SafeDumper):
    def represent_marked(self, value: dict[str, Any]) -> yaml.Node:
        if not _is_marked_text(value):
            return self.represent_dict(value)
        text = value[_UNSAFE]
        # Under its tag Ansible reads "no" or "1" as another type. Such a text holds no template.
        looks_like = self.resolve(yaml.ScalarNode, text, (True, False))  # type: ignore[no-untyped-call]
        tag = "!unsafe" if looks_like == self.DEFAULT_SCALAR_TAG else self.DEFAULT_SCALAR_TAG
        return self.represent_scalar(tag, text)


_Dumper.add_representer(dict, _Dumper.represent_marked)
