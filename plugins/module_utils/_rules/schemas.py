# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a CRD's schema does to a value, for when no server can be asked.

Pruning, defaults and nulls are Kubernetes' own. Each plain rule is jsonschema's to judge, and CEL
rules, formats and combinations such as `anyOf` are left to the server.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from .objects import Object, dig

PRESERVE = "x-kubernetes-preserve-unknown-fields"
EMBEDDED = "x-kubernetes-embedded-resource"
HEADER = ("apiVersion", "kind", "metadata")
ANYTHING: Object = {PRESERVE: True}
PRUNED = "pruned"

# None quotes the value, which may be a secret.
_DEMANDS = {
    "type": "must be of type {}",
    "enum": "must be one of {}",
    "required": "missing",
    "pattern": "must match {}",
    "minLength": "must have at least {} characters",
    "maxLength": "must have at most {} characters",
    "minItems": "must have at least {} items",
    "maxItems": "must have at most {} items",
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
}
RULES = tuple(_DEMANDS)


class Fault(NamedTuple):
    path: str
    rule: str
    """The keyword that refuses the value, or PRUNED."""
    demand: str
    schema: Object
    """The part that has the rule, or that lacks the field."""


def child(schema: Object, key: str | None) -> Object | None:
    """Return the schema of a field, or None if it is pruned. No key stands for any other field."""
    known, others = _mapping(schema.get("properties")), schema.get("additionalProperties")
    if schema.get(EMBEDDED) and key in HEADER:
        return ANYTHING
    if key is not None and key in known:
        return _mapping(known[key])
    if isinstance(others, dict):
        return others
    return ANYTHING if others or schema.get(PRESERVE) else None


def item(schema: Object) -> Object:
    """Return the schema of a list's items. A list that keeps unknown fields passes that on."""
    items = _mapping(schema.get("items"))
    if not schema.get(PRESERVE):
        return items
    return items | ANYTHING if items else ANYTHING


def faults(value: Any, schema: Object, rules: Collection[str], path: str = "") -> Iterator[Fault]:
    """Yield what the server would prune or refuse. With any `rules`, this needs jsonschema."""
    if value is None or schema is ANYTHING:
        return
    broken = list(_broken(value, schema, rules, path))
    yield from broken
    if any(fault.rule == "type" for fault in broken):
        return
    if isinstance(value, list):
        for index, each in enumerate(value):
            yield from faults(each, item(schema), rules, f"{path}[{index}]")
    elif isinstance(value, dict):
        for key, each in value.items():
            if (own := child(schema, key)) is None:
                yield Fault(_join(path, key), PRUNED, "field not declared in schema", schema)
            else:
                yield from faults(each, own, rules, _join(path, key))


def gaps(old: Object, new: Object, path: str = "") -> Iterator[str]:
    """Yield the fields that one schema keeps and the other prunes."""
    if old == new or new is ANYTHING:
        return
    if "items" in old or "items" in new:
        yield from gaps(item(old), item(new), f"{path}[]")
    for key in (*{*(old.get("properties") or ()), *(new.get("properties") or ())}, None):
        if (before := child(old, key)) is not None and (path or key not in HEADER):
            field, after = f"{path}.{key or '*'}".lstrip("."), child(new, key)
            yield from [field] if after is None else gaps(before, after, field)


def _broken(value: Any, schema: Object, rules: Collection[str], path: str) -> Iterator[Fault]:
    if not (own := {rule: schema[rule] for rule in rules if rule in schema}):
        return
    from jsonschema import Draft4Validator  # Slow to import, and seldom needed.

    if not Draft4Validator(Draft4Validator.META_SCHEMA).is_valid(own):
        return  # The server will refuse the CRD itself.
    if not _reads_as_in_go(own.get("pattern", "")):
        del own["pattern"]
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    for rule in dict.fromkeys(str(e.validator) for e in Draft4Validator(own).iter_errors(value)):
        if rule == "required":
            for key in own[rule]:
                if key not in value and dig(schema, "properties", key, "default") is None:
                    yield Fault(_join(path, key), rule, _DEMANDS[rule], schema)
        else:
            bound = ", ".join(map(str, own[rule])) if rule == "enum" else own[rule]
            yield Fault(path, rule, _DEMANDS[rule].format(bound), schema)


def _reads_as_in_go(pattern: str) -> bool:
    try:
        return "[:" not in pattern and bool(re.compile(pattern))
    except re.error:
        return False


def _mapping(value: Any) -> Object:
    return value if isinstance(value, dict) else {}


def _join(path: str, key: str) -> str:
    return f"{path}.{key}" if path else str(key)
