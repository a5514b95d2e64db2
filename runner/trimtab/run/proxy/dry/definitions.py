"""Serves the kinds of CRDs that the run has created or changed, which the server has not. Pure."""

from collections.abc import Iterable, Iterator
from typing import Any

from ansible_collections.trimtab.k8s.plugins.module_utils._rules import schemas
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.objects import dig
from trimtab.model.objects import Object

_VERBS = ["create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"]


def discovered(path: str, known: Object | None, crds: Iterable[Object]) -> Object | None:
    """Add to a document of discovery. `known` is the server's, if it has one."""
    for crd in crds:
        group = crd["spec"]["group"]
        for version in filter(lambda each: each.get("served"), crd["spec"]["versions"]):
            named = {"groupVersion": f"{group}/{version['name']}", "version": version["name"]}
            if path == f"/apis/{named['groupVersion']}":
                known = _with_kind(known, named["groupVersion"], list(_resources(crd, version)))
            elif path == f"/apis/{group}":
                known = {"kind": "APIGroup", "apiVersion": "v1"} | _with_version(
                    known, group, named
                )
            elif path == "/apis" and known:
                groups = {each["name"]: each for each in known["groups"]}
                groups[group] = _with_version(groups.get(group), group, named)
                known = known | {"groups": list(groups.values())}
    return known


def version_of(crd: Object, name: str) -> Object:
    return next((each for each in crd["spec"]["versions"] if each["name"] == name), {})


def schema_of(crd: Object, version: str) -> Object:
    schema: Object = dig(version_of(crd, version), "schema", "openAPIV3Schema", default={})
    return schema


def admitted(obj: Object, schema: Object) -> tuple[Object, list[schemas.Fault]]:
    """Return the object with its defaults and without unknown fields, and what is invalid."""
    body = _conformed({k: v for k, v in obj.items() if k not in schemas.HEADER}, schema)
    faults = list(schemas.faults(body, schema, schemas.RULES))
    header = {key: obj[key] for key in schemas.HEADER}
    return header | body, [fault for fault in faults if fault.path not in schemas.HEADER]


def _conformed(value: Any, schema: Object) -> Any:
    if isinstance(value, list):
        return [_conformed(item, schemas.item(schema)) for item in value]
    if not isinstance(value, dict) or schema is schemas.ANYTHING:
        return value
    properties, result = schema.get("properties") or {}, {}
    defaults = {key: each["default"] for key, each in properties.items() if "default" in each}
    for key, item in (defaults | value).items():
        if (own := schemas.child(schema, key)) is None:
            continue
        if item is not None or own.get("nullable") or own is schemas.ANYTHING:
            result[key] = _conformed(item, own)
        elif key in defaults:
            result[key] = _conformed(defaults[key], own)
    return result


def _with_version(known: Object | None, group: str, named: Object) -> Object:
    known = known or {"name": group, "versions": [], "preferredVersion": named}
    return (
        known if named in known["versions"] else known | {"versions": [*known["versions"], named]}
    )


def _with_kind(known: Object | None, group_version: str, added: list[Object]) -> Object:
    known = known or {"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": group_version}
    plural = added[0]["name"]
    others = [each for each in known.get("resources", ()) if each["name"].split("/")[0] != plural]
    return known | {"resources": [*others, *added]}


def _resources(crd: Object, version: Object) -> Iterator[Object]:
    names = crd["spec"]["names"]
    common = {"kind": names["kind"], "namespaced": crd["spec"]["scope"] == "Namespaced"}
    called = {"singularName": names.get("singular", ""), "shortNames": names.get("shortNames", [])}
    yield common | called | {"name": names["plural"], "verbs": _VERBS}
    if "status" in (version.get("subresources") or ()):
        verbs = ["get", "patch", "update"]
        yield common | {"name": f"{names['plural']}/status", "singularName": "", "verbs": verbs}
