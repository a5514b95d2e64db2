"""Turns a role's options into the fields of a schema. Pure."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ansible_collections.trimtab.k8s.plugins.module_utils._rules import schemas
from trimtab.engine.names import known
from trimtab.model.shapes import shape_of_schema
from trimtab.run.snake_case import convert_keys, snake_case
from trimtab.tools.check.documents import get, place_of
from trimtab.tools.check.findings import Finding, Severity
from trimtab.tools.check.interface import Option, description_of, public_options
from trimtab.tools.check.usage import Usage, is_template
from trimtab.tools.editing.splicing import same

Schema = dict[str, Any]

_QUANTITY = {"x-kubernetes-int-or-string": True}
_TYPES: dict[str, Schema] = {
    "str": {"type": "string"},
    "path": {"type": "string"},
    "int": {"type": "integer"},
    "float": {"type": "number"},
    "bool": {"type": "boolean"},
    "list": {"type": "array"},
    "dict": {"type": "object"},
    **dict.fromkeys(("bytes", "bits"), _QUANTITY),
    **dict.fromkeys(("raw", "json", "jsonarg"), schemas.ANYTHING),
}
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_RENAME = "Rename it, or start its description with (internal) to keep it out of the CRD."


@dataclass
class Translation:
    converts: bool
    """Whether the watch has `snakeCaseParameters`."""
    usage: Usage
    findings: list[Finding] = field(default_factory=list)

    def spec(self, options: dict[str, Option], existing: Any) -> Schema:
        """`existing` is the spec's schema so far, whose spelling of a field is followed."""
        for name in options:
            if known.is_reserved(name) or name in known.SHADOWED:
                problem = f"A spec cannot set {name}, which is one of Ansible's own variables."
                self._report(name, "error", problem, _RENAME)
        return {"type": "object", **self._fields(options, existing, is_top=True, is_secret=False)}

    def _fields(
        self, options: dict[str, Option], existing: Any, *, is_top: bool, is_secret: bool
    ) -> Schema:
        present = get(existing, "properties") or {}
        properties, required = {}, []
        for name, option in options.items():
            key = self._field_name(name, list(map(str, present)))
            hides = is_secret or bool(option.get("no_log"))
            schema = self._schema(name, option, present.get(key), is_secret=hides)
            if text := description_of(option):
                schema = {"description": text} | schema
            if option.get("no_log") and key not in present:
                problem = f"Whoever may read a resource can read {key}, in spite of no_log."
                self._report(name, "warning", problem, "Take the name of a Secret instead.")
            if not is_secret and not any(_secrets(option)):
                schema |= self._default(name, option, schema, is_top=is_top)
            properties[key] = schema
            required += [key] * bool(option.get("required"))
        parts = {"required": required, "properties": properties}
        return {key: value for key, value in parts.items() if value}

    def _field_name(self, name: str, present: list[str]) -> str:
        if not self.converts:
            return name
        if spelt := [key for key in present if snake_case(key) == name]:
            return max(spelt)  # of several, the runner takes this one
        key = re.sub(r"_(.)", lambda found: found[1].upper(), name)
        if not re.fullmatch(r"[a-z][A-Za-z0-9]*", key):
            self._report(name, "error", f"The option {name} has no name in camel case.", _RENAME)
        elif snake_case(key) != name:
            problem = f"The option {name} would be {key}, which the role gets as {snake_case(key)}."
            self._report(name, "error", problem, _RENAME)
        return key

    def _schema(self, name: str, option: Option, existing: Any, *, is_secret: bool) -> Schema:
        has_options = bool(option.get("options"))
        kind = option.get("type") or ("dict" if has_options else "str")
        if not isinstance(kind, str) or kind not in _TYPES:
            problem = f"The option {name} has the unknown type {kind}."
            self._report(name, "error", problem, f"Use one of {', '.join(_TYPES)}.")
            return {}
        schema = dict(_TYPES[kind])
        if kind == "list":
            elements = option.get("elements") or ("dict" if has_options else "raw")
            item = option | {"type": elements, "elements": None}
            inner = self._schema(name, item, get(existing, "items"), is_secret=is_secret)
            return schema | {"items": inner}
        if kind == "dict" and has_options:
            options = public_options(option)
            return schema | self._fields(options, existing, is_top=False, is_secret=is_secret)
        is_open = get(existing, "type") == "object" and get(existing, schemas.PRESERVE)
        if kind == "dict" and is_open and "additionalProperties" not in existing:
            return schema | schemas.ANYTHING  # as its author opened it, with converted keys
        if kind == "dict":  # as a map, whose keys the runner does not convert
            return schema | {"additionalProperties": dict(schemas.ANYTHING)}
        if is_secret:  # every account may read a CRD's schema
            return schema | ({"format": "password"} if kind == "str" else {})
        return schema | self._choices(name, option.get("choices"), schema)

    def _choices(self, name: str, choices: Any, schema: Schema) -> Schema:
        if not choices or is_template(choices):
            return {}
        listed = choices if isinstance(choices, list | dict) else [None, choices]
        values = [self._as_field(each, schema) for each in listed if each is not None]
        if not isinstance(choices, list | dict) or not all(_fits(v, schema) for v in values):
            problem = f"The choices of {name} are not a list of values of its type."
            self._report(name, "error", problem, "Put text such as yes and no in quotes.")
        return {"enum": values}

    def _default(self, name: str, option: Option, schema: Schema, *, is_top: bool) -> Schema:
        declared = option.get("default")
        if declared is None or is_template(declared):
            return {}
        value = self._as_field(declared, schema)
        own = [each for each, _ in self.usage.defaults.get(name, ())] if is_top else []
        if is_template(own):
            return {}
        if not _fits(value, schema):
            reason = "it does not fit the option's type, choices or options"
        elif is_top and name in self.usage.assigned:
            reason = "the role sets this variable, and a field would outrank that"
        elif not all(same(each, declared) for each in own):
            reason = "the role's defaults give another value"
        elif not self._arrives_whole(declared, value, schema, is_exact=bool(own)):
            reason = "the role would not get it as it is written"
        else:
            return {"default": value}
        problem = f"The default of {name} is not copied, since {reason}."
        self._report(name, "warning", problem, "Correct it, or take it out of the argument specs.")
        return {}

    def _arrives_whole(self, declared: Any, value: Any, schema: Schema, *, is_exact: bool) -> bool:
        """Where the role has no default of its own, only the spelling of keys has to hold."""
        seen = {"value": _filled(value, schema) if is_exact else value}
        if self.converts:
            seen = convert_keys(seen, shape_of_schema({"properties": {"value": schema}}))
        return (
            same(seen["value"], declared) if is_exact else _keys(seen["value"]) == _keys(declared)
        )

    def _as_field(self, value: Any, schema: Schema) -> Any:
        """Spell a value as a resource would, and convert it as Ansible's validation does."""
        kind = schema.get("type")
        if isinstance(value, list):
            return [self._as_field(each, schema.get("items", {})) for each in value]
        if isinstance(value, dict):
            fields = schema.get("properties", {})
            keys = {snake_case(key) if self.converts else key: key for key in fields}
            return {
                keys.get(name, name): self._as_field(item, fields.get(keys.get(name), {}))
                for name, item in value.items()
            }
        if kind == "string" and type(value) in (int, float):
            return str(value)
        if kind == "boolean" and isinstance(value, str):
            return _BOOLEANS.get(value.lower(), value)
        if kind in ("integer", "number") and re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", str(value)):
            return float(value) if "." in str(value) else int(value)
        return value

    def _report(self, name: str, severity: Severity, problem: str, remedy: str) -> None:
        self.findings.append(Finding(place_of(name), severity, "generate", problem, remedy))


def _secrets(option: Any) -> Iterator[bool]:
    yield bool(get(option, "no_log"))
    if isinstance(below := get(option, "options"), dict):
        yield from (found for each in below.values() for found in _secrets(each))


def _fits(value: Any, schema: Schema) -> bool:
    return _is_json(value) and not any(schemas.faults(value, schema, schemas.RULES))


def _is_json(value: Any) -> bool:
    """Null is left out too: the server drops it, or refuses it in a default."""
    if isinstance(value, dict):
        return all(isinstance(key, str) and _is_json(item) for key, item in value.items())
    if isinstance(value, list):
        return all(map(_is_json, value))
    return isinstance(value, str) or (isinstance(value, int | float) and math.isfinite(value))


def _filled(value: Any, schema: Schema) -> Any:
    """Return a value after the server has put in the defaults of its fields."""
    if isinstance(value, list):
        return [_filled(each, schema.get("items", {})) for each in value]
    if not isinstance(value, dict):
        return value
    fields = schema.get("properties", {})
    defaults = {key: each["default"] for key, each in fields.items() if "default" in each}
    return {key: _filled(item, fields.get(key, {})) for key, item in (defaults | value).items()}


def _keys(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _keys(item) for key, item in value.items()}
    return [*map(_keys, value)] if isinstance(value, list) else None
