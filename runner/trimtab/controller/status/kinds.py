"""The kinds of a resource's dependents, as its status records them.

A role may skip an object once it exists. Without this record, a restarted runner would never learn
to watch that object's kind.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from trimtab.model import objects
from trimtab.model.footprint import Place
from trimtab.model.objects import GVK, Object

_MOST = 200


def own_status(obj: Mapping[str, Any]) -> Object:
    record = objects.status(obj).get("trimtab")
    return record if isinstance(record, dict) else {}


def recorded(obj: Mapping[str, Any]) -> set[Place]:
    entries = own_status(obj).get("dependentKinds")
    own_namespace = obj["metadata"].get("namespace", "")
    places = set()
    for entry in entries[:_MOST] if isinstance(entries, list) else ():
        match str(entry).split(" "):
            case [api_version, kind]:
                places.add((GVK.parse(api_version, kind), own_namespace))
            case [api_version, kind, namespace]:
                places.add((GVK.parse(api_version, kind), namespace))
    return places


def record(obj: Mapping[str, Any], places: Iterable[Place]) -> Object:
    """Return the status keys that add `places` to the record."""
    own_namespace = obj["metadata"].get("namespace", "")
    entries = {
        f"{gvk.api_version} {gvk.kind}" + ("" if where in ("", own_namespace) else f" {where}")
        for gvk, where in {*recorded(obj), *places}
    }
    kept = own_status(obj) | {"dependentKinds": sorted(entries)[:_MOST]}
    return {"trimtab": kept} if entries else {}
