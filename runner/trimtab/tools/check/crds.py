"""Checks that each watched kind has a CRD that serves it and can hold the runner's status."""

import difflib
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple

from trimtab.config.schema import WatchEntry
from trimtab.controller.status import conditions
from trimtab.tools.check.documents import get, items, mappings, place_of, text_at
from trimtab.tools.check.findings import Finding, Place
from trimtab.tools.check.patches import Manifest

_PRESERVE = "x-kubernetes-preserve-unknown-fields"
_TYPES = {"object": dict, "array": list, "string": str, "integer": int, "number": int}
_RECAP = {"ok": 1, "changed": 0, "skipped": 0, "failures": 0, "completion": "2000-01-01T00:00:00"}

_error = partial(Finding, severity="error", check="crd")
_warning = partial(Finding, severity="warning", check="crd")


class _Loss(NamedTuple):
    path: str
    place: Place
    refusal: str = ""
    """Empty if the field is only pruned."""


def crd_of(watch: WatchEntry, crds: Sequence[Manifest]) -> dict[Any, Any] | None:
    return next((c.content for c in crds if _defines(c) == (watch.group, watch.kind)), None)


def _defines(crd: Manifest) -> tuple[str, str]:
    return text_at(crd.content, "spec", "group"), text_at(crd.content, "spec", "names", "kind")


def check_crd(watch: WatchEntry, place: Place, crds: Sequence[Manifest]) -> Iterator[Finding]:
    if not (crd := crd_of(watch, crds)):
        if "." in watch.group and not watch.group.endswith(".k8s.io"):
            yield _no_crd(watch, place, crds)
        return
    if text_at(crd, "apiVersion") != "apiextensions.k8s.io/v1":
        message = f"Kubernetes serves no CRDs of {text_at(crd, 'apiVersion')}."
        remedy = "Convert it to apiextensions.k8s.io/v1."
        yield _error(place_of(crd, "apiVersion"), message=message, remedy=remedy)
        return
    served = {text_at(v, "name"): v for v in mappings(crd, "spec", "versions") if v.get("served")}
    if not (version := served.get(watch.version)):
        yield _error(
            place_of(crd, "spec", "versions"),
            message=f"{watch.gvk} is watched, but its CRD serves {', '.join(served) or 'nothing'}.",
            remedy=f"Serve {watch.version}, or change the version in {place.file}.",
        )
    elif watch.manage_status and get(version, "subresources", "status") is None:
        yield _error(
            place_of(version, "name"),
            message=f"{watch.gvk} has no status subresource, so no conditions can be written.",
            remedy="Add `subresources: {status: {}}` here, or set manageStatus: false.",
        )
    elif watch.manage_status:
        yield from _check_schema(watch, get(version, "schema", "openAPIV3Schema"))


def _no_crd(watch: WatchEntry, place: Place, crds: Sequence[Manifest]) -> Finding:
    message = f"The project has no CRD for {watch.gvk}."
    for group, kind in map(_defines, crds):
        if (group, kind.lower()) == (watch.group.lower(), watch.kind.lower()):
            return _error(place, message=message, remedy=f"Write the kind as {kind} of {group}.")
        pairs = [(group, watch.group), (kind, watch.kind)]
        if any(a == b for a, b in pairs) and all(
            difflib.SequenceMatcher(None, a, b).ratio() > 0.8 for a, b in pairs
        ):
            return _warning(place, message=message, remedy=f"Is {kind} of {group} meant?")
    return _warning(place, message=message, remedy="Add one, unless something else installs it.")


def _check_schema(watch: WatchEntry, schema: Any) -> Iterator[Finding]:
    if not isinstance(schema, dict):
        return
    # Only the status is ours to judge, so the root's own rules are left out.
    root = {key: value for key, value in schema.items() if key != "required"}
    losses = [loss for obj in _written(watch) for loss in _losses(obj, root, "", place_of(schema))]
    keep = f"Set `{_PRESERVE}: true` on status"
    if refused := next((loss for loss in losses if loss.refusal), None):
        yield _error(
            refused.place,
            message=f"The schema refuses the runner's status: {refused.path} {refused.refusal}.",
            remedy="Remove this rule, or set manageStatus: false.",
        )
    elif whole := next((x for x in losses if x.path in ("status", "status.conditions")), None):
        yield _error(
            whole.place,
            message=f"The schema prunes {whole.path}, so {watch.kind} would show no conditions.",
            remedy=f"{keep}, or set manageStatus: false.",
        )
    elif losses:
        yield _warning(
            losses[0].place,
            message=f"The schema prunes {', '.join(sorted({loss.path for loss in losses}))}.",
            remedy=f"{keep} and on each object that it describes, or list these fields.",
        )


def _written(watch: WatchEntry) -> Iterator[dict[str, Any]]:
    """Yield the status as the runner writes it at each moment of a resource's life."""
    standard, obj = watch.standard_conditions, dict[str, Any]()
    for wanted in (
        conditions.started(standard=standard),
        conditions.succeeded(_RECAP, standard=standard),
        conditions.failed("A task failed", _RECAP, standard=standard),
    ):
        status: dict[str, Any] = {
            "conditions": conditions.merge(obj, wanted, 1, datetime.fromtimestamp(0, UTC))
        }
        if standard:
            status["observedGeneration"] = 1
        if watch.watch_dependent_resources:
            status["trimtab"] = {"dependentKinds": ["v1 ConfigMap"]}
        yield (obj := {"status": status})


def _losses(value: Any, schema: Any, path: str, place: Place) -> Iterator[_Loss]:
    if not isinstance(schema, dict):
        return
    for rule, refusal in _broken_rules(value, schema):
        yield _Loss(path, place_of(schema, rule), refusal)
    if isinstance(value, list):
        each = schema.get("items")
        if isinstance(each, dict) and schema.get(_PRESERVE):  # a list passes this on to its items
            each = each | {_PRESERVE: True}
        for item in value:
            yield from _losses(item, each, f"{path}[]", place)
    elif isinstance(value, dict):
        for key, item in value.items():
            inner = f"{path}.{key}".lstrip(".")
            if (own := get(schema, "properties", key)) is not None:
                yield from _losses(item, own, inner, place_of(schema, "properties", key))
            elif others := schema.get("additionalProperties"):
                yield from _losses(item, others, inner, place)
            elif not schema.get(_PRESERVE):
                yield _Loss(inner, place)


def _broken_rules(value: Any, schema: dict[Any, Any]) -> Iterator[tuple[str, str]]:
    if (type_ := text_at(schema, "type")) and not isinstance(value, _TYPES.get(type_, bool)):
        yield "type", f"is not of type {type_}"
    elif isinstance(value, dict):
        for key in map(str, items(schema, "required")):
            if key not in value and get(schema, "properties", key, "default") is None:
                yield "required", f"lacks {key}"
    elif isinstance(value, str):
        if "enum" in schema and value not in items(schema, "enum"):
            yield "enum", f"can be {value!r}"
        if isinstance(least := schema.get("minLength"), int) and len(value) < least:
            yield "minLength", f"can be {value!r}"
        if not _may_match(text_at(schema, "pattern"), value):
            yield "pattern", f"can be {value!r}"


def _may_match(pattern: str, text: str) -> bool:
    try:
        return "[:" in pattern or bool(re.search(pattern, text))
    except re.error:  # Go's dialect is not quite Python's
        return True
