"""The short forms of the API's answers. A run notes them, and the controller compares them."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from trimtab.model.cause import Version
from trimtab.model.footprint import ABSENT, UNANSWERED
from trimtab.model.shapes import Shape

SCHEMA = "the schema"
"""Stands among the paths of discovery for the shape of the resource's own kind."""
VERSION = "/version"

_DISCOVERY = re.compile(r"/(version|api(/[^/]+)?|apis(/[^/]+){0,2})/?")
_BITS = 128


def digest(value: object) -> str:
    text = json.dumps(value, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[: _BITS // 4]


def of_list(versions: Iterable[Version], earlier: str = "0", *, but: str = "") -> str:
    """The same in any order, and wherever pages end. `but` is a UID that does not count."""
    if earlier in (ABSENT, UNANSWERED):
        return UNANSWERED
    total = int(earlier, 16)
    for version in versions:
        if not version.resource_version:  # as from some extensions' servers
            return UNANSWERED
        if version.uid != but or not but:
            total += int(digest(version), 16)
    return f"{total % 2**_BITS:x}"


def is_discovery(path: str) -> bool:
    return bool(_DISCOVERY.fullmatch(path))


def of_discovery(document: Mapping[str, Any] | None) -> str:
    """Leave out the order and the addresses, in which a cluster's API servers differ."""
    if document is None:
        return ABSENT
    groups = document.get("groups") or [document]
    versions = [[each.get("versions"), each.get("preferredVersion")] for each in groups]
    parts = (*versions, *(document.get("resources") or ()), document.get("gitVersion"))
    return digest(sorted(map(digest, parts)))[:16]


def of_shape(shape: Shape) -> str:
    numbers: dict[Shape, int] = {}

    def outline(part: Shape | None) -> object:
        if part is None or part in numbers:  # a schema may lead back to itself
            return part and numbers[part]
        numbers[part] = len(numbers)
        fields = {name: outline(part.fields[name]) for name in sorted(part.fields)}
        return [fields, outline(part.entries), outline(part.items)]

    return digest(outline(shape))[:16]
