"""Compares two states of a project's CRDs, for what would refuse or drop stored resources. Pure."""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from ansible_collections.trimtab.k8s.plugins.module_utils._rules import schemas
from trimtab.tools.check.documents import get, items, mappings, place_of, text_at
from trimtab.tools.check.findings import Finding, Place, Severity
from trimtab.tools.check.manifests import Manifest

_IS_TIGHTER = {
    **dict.fromkeys(("minimum", "minLength", "minItems", "minProperties"), operator.gt),
    **dict.fromkeys(("maximum", "maxLength", "maxItems", "maxProperties"), operator.lt),
}
_SWITCHES = ("exclusiveMinimum", "exclusiveMaximum")
_UNJUDGED = ("pattern", "multipleOf", "allOf", "anyOf", "oneOf", "not")
_HARMLESS_FORMATS = ("int64", "double", "password")
_LIST_TYPE, _LIST_KEYS = "x-kubernetes-list-type", "x-kubernetes-list-map-keys"
_RULES = "x-kubernetes-validations"
_KEEP = "Keep what it allowed, or first change the resources that rely on that."


def compare(
    before: Sequence[Manifest], now: Sequence[Manifest], since: str, fallback: Place
) -> Iterator[Finding]:
    """`fallback` is where a CRD that is gone gets reported."""
    old, new = ({crd.name: crd.content for crd in reversed(each)} for each in (before, now))
    for name, crd in old.items():
        if name in new:
            found = list(_changes(crd, new[name]))
        else:
            remedy = "Keep it until its resources are deleted, since they would go with it."
            found = [_finding(fallback, "error", "the CRD is gone", remedy)]
        kind = text_at(crd, "spec", "names", "kind") or name
        yield from (replace(f, message=f"{kind}, since {since}: {f.message}.") for f in found)


def _finding(place: Place, severity: Severity, change: str, remedy: str = _KEEP) -> Finding:
    return Finding(place, severity, "since", change, remedy)


def _changes(old: Any, new: Any) -> Iterator[Finding]:
    for path in (("spec", "scope"), ("spec", "names", "kind")):
        if get(old, *path) != get(new, *path):
            change = f"its {path[-1]} is no longer {get(old, *path)}, which the server refuses"
            yield _finding(place_of(new, *path), "error", change, "Make a new CRD instead.")
    before, after = _versions(old), _versions(new)
    stored_as = next((name for name, each in after.items() if each.get("storage")), "")
    converts = text_at(new, "spec", "conversion", "strategy") == "Webhook"
    for name, version in before.items():
        if name not in after:
            yield _version_gone(name, version, place_of(new, "spec", "versions"))
            continue
        if version.get("served") and not after[name].get("served"):
            change = f"{name} is no longer served"
            remedy = "Make sure that no client and no owner reference still uses it."
            yield _finding(place_of(after[name], "served"), "warning", change, remedy)
        targets = [name, stored_as] if version.get("storage") and not converts else [name]
        for target in filter(None, dict.fromkeys(targets)):
            found = _narrowing(_schema(version), _schema(after[target]), "")
            where = name if target == name else f"{target}, which now stores those of {name}"
            yield from (replace(f, message=f"in {where}, {f.message}") for f in found)


def _version_gone(name: str, version: Any, place: Place) -> Finding:
    remedy = f"Keep it until no cluster lists {name} in the CRD's status.storedVersions."
    if version.get("storage"):
        return _finding(place, "error", f"{name} is gone, in which resources are stored", remedy)
    return _finding(place, "warning", f"{name} is gone, in which older ones may be stored", remedy)


def _versions(crd: Any) -> dict[str, Any]:
    return {text_at(each, "name"): each for each in mappings(crd, "spec", "versions")}


def _schema(version: Any) -> dict[str, Any]:
    found = get(version, "schema", "openAPIV3Schema")
    return found if isinstance(found, dict) else schemas.ANYTHING


def _narrowing(old: Any, new: Any, path: str) -> Iterator[Finding]:
    if old == new or new is schemas.ANYTHING:
        return
    # The operator writes the status anew. What an open object held, nobody can say.
    is_sure = not path.startswith("status") and old is not schemas.ANYTHING
    subject = path or "the resource"
    if not _types(old) <= _types(new):
        if old is not schemas.ANYTHING:
            change = f"{subject} changed its type to {' or '.join(sorted(_types(new) - {'null'}))}"
            yield _finding(place_of(new, "type"), "error" if is_sure else "warning", change)
            return
        change = f"{subject} took any value, and now has a schema"
        yield _finding(place_of(new), "warning", change, "Make sure that stored values fit it.")
        return
    for keyword, is_certain, change in _tightened(old, new):
        severity: Severity = "error" if is_sure and is_certain else "warning"
        yield _finding(place_of(new, keyword), severity, f"{subject} {change}")
    if "items" in old or "items" in new:
        yield from _narrowing(schemas.item(old), schemas.item(new), f"{path}[]")
    elif "object" in _types(old):
        yield from _of_fields(old, new, path)


def _of_fields(old: Any, new: Any, path: str) -> Iterator[Finding]:
    named = dict.fromkeys([*(old.get("properties") or ()), *(new.get("properties") or ())])
    for key in (*named, None):
        before, after = schemas.child(old, key), schemas.child(new, key)
        if before is None or (not path and key in schemas.HEADER):
            continue
        field = f"{path}.{key or '*'}".lstrip(".")
        if after is not None:
            yield from _narrowing(before, after, field)
            continue
        severity: Severity = "warning" if field.startswith("status") else "error"
        what = field if key else f"whatever else {path or 'the resource'} holds"
        change = f"{what} is now pruned, and stored values would be lost"
        yield _finding(place_of(new, "properties"), severity, change)


def _types(schema: Any) -> set[str]:
    if schema.get("x-kubernetes-int-or-string"):
        return {"integer", "string"}
    if not (kind := text_at(schema, "type")):
        return {"array", "boolean", "integer", "number", "object", "string"}
    return {"integer", "number"} if kind == "number" else {kind}


def _tightened(old: Any, new: Any) -> Iterator[tuple[str, bool, str]]:
    """Yield a keyword, whether it surely refuses something that was allowed, and the change."""
    for key in items(new, "required"):
        has_default = get(new, "properties", key, "default") is not None
        had_default = get(old, "properties", key, "default") is not None
        if key not in items(old, "required") and not has_default:
            # A spec that had required fields was there in any resource that worked.
            is_there = had_default or (key == "spec" and get(old, "properties", key, "required"))
            yield "required", not is_there, f"now requires {key}"
    if "enum" in old:
        # The values are known, so the new rules can be tried on each.
        if lost := [v for v in items(old, "enum") if any(schemas.faults(v, new, schemas.RULES))]:
            yield "enum", True, f"no longer allows {', '.join(map(str, lost))}"
    else:
        yield from _new_limits(old, new)
    if old.get("nullable") and not new.get("nullable"):
        yield "type", False, "no longer keeps null"
    had_keys, has_keys = set(items(old, _LIST_KEYS)), set(items(new, _LIST_KEYS))
    if new.get(_LIST_TYPE, "atomic") not in ("atomic", old.get(_LIST_TYPE)) or (
        has_keys and not had_keys <= has_keys
    ):
        yield _LIST_TYPE, True, "now refuses items that repeat"
    known = [get(rule, "rule") for rule in items(old, _RULES)]
    for rule in (get(each, "rule") for each in items(new, _RULES)):
        if rule not in known:
            yield _RULES, False, f"has the new rule `{rule}`, which stored values may break"
    if "default" in old and old["default"] != new.get("default"):
        yield "default", False, "has another default, which reaches resources that lack the field"


def _new_limits(old: Any, new: Any) -> Iterator[tuple[str, bool, str]]:
    if "enum" in new:
        yield "enum", True, f"now allows only {', '.join(map(str, items(new, 'enum')))}"
    for keyword, is_tighter in _IS_TIGHTER.items():
        before, after = old.get(keyword), new.get(keyword)
        if before is None and keyword.startswith("min") and keyword != "minimum":
            before = 0
        is_number = isinstance(before, int | float)
        if isinstance(after, int | float) and (not is_number or is_tighter(after, before)):
            yield keyword, True, f"now has {keyword} {after}"
    for keyword in _SWITCHES:
        bound = keyword.removeprefix("exclusive").lower()
        if new.get(keyword) and not old.get(keyword) and old.get(bound) == new.get(bound):
            yield keyword, True, f"now excludes its {bound}"
    for keyword in _UNJUDGED:
        if keyword in new and new[keyword] != old.get(keyword):
            is_first = keyword not in old and keyword in ("pattern", "multipleOf")
            yield keyword, is_first, f"has a new {keyword}, which stored values may break"
    if new.get("format") not in (None, old.get("format"), *_HARMLESS_FORMATS):
        yield "format", False, f"now has the format {new['format']}"
