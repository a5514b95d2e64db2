# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Check a custom resource against a CRD that is not installed yet, which the server cannot do.

This finds slips of the pen: unknown fields, wrong types, missing fields and values outside an enum.
Patterns, bounds and CEL rules are left to the server, once the CRD is there.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .._rules.objects import Object, dig

_TYPES: dict[str, tuple[type, ...]] = {
    "array": (list,),
    "boolean": (bool,),
    "integer": (int,),
    "number": (int, float),
    "object": (dict,),
    "string": (str,),
}
_HEADER = ("apiVersion", "kind", "metadata")


def schema_problems(obj: Object, crd: Object) -> Iterator[str]:
    for version in crd["spec"]["versions"]:
        if version["name"] == obj["apiVersion"].rpartition("/")[2]:
            schema = dig(version, "schema", "openAPIV3Schema", default={})
            yield from _problems(obj, {**schema, "x-kubernetes-embedded-resource": True}, "")


def _problems(value: Any, schema: Object, path: str) -> Iterator[str]:
    if value is None:
        return
    expected = schema.get("type", "")
    if expected == "integer" and isinstance(value, float) and value.is_integer():
        value = int(value)
    if expected in _TYPES and type(value) not in _TYPES[expected]:
        yield f"{path}: must be of type {expected}"
    elif schema.get("enum") and value not in schema["enum"]:
        yield f"{path}: must be one of {', '.join(map(str, schema['enum']))}"
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _problems(item, schema.get("items") or {}, f"{path}[{index}]")
    elif isinstance(value, dict) and expected == "object":
        yield from _field_problems(value, schema, f"{path}." if path else "")


def _field_problems(value: Object, schema: Object, prefix: str) -> Iterator[str]:
    known, others = schema.get("properties") or {}, schema.get("additionalProperties")
    for key in schema.get("required") or ():
        if key not in value and dig(known, key, "default") is None and prefix + key != "status":
            yield f"{prefix}{key}: missing"
    for key, item in value.items():
        if key in _HEADER and schema.get("x-kubernetes-embedded-resource"):
            continue
        if key in known or isinstance(others, dict):
            yield from _problems(item, known.get(key, others) or {}, prefix + key)
        elif not others and not schema.get("x-kubernetes-preserve-unknown-fields"):
            yield f"{prefix}{key}: field not declared in schema"
