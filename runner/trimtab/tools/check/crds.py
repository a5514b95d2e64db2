"""Checks that each watched kind has a CRD that serves it and can hold the runner's status."""

import difflib
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any

from ansible_collections.trimtab.k8s.plugins.module_utils._rules import schemas
from trimtab.config.schema import WatchEntry
from trimtab.controller.status import conditions
from trimtab.tools.check.documents import get, mappings, place_of, text_at
from trimtab.tools.check.findings import Finding, Place
from trimtab.tools.check.manifests import Manifest

_RECAP = {"ok": 1, "changed": 0, "skipped": 0, "failures": 0, "completion": "2000-01-01T00:00:00"}

_error = partial(Finding, severity="error", check="crd")
_warning = partial(Finding, severity="warning", check="crd")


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
    losses = [each for obj in _written(watch) for each in schemas.faults(obj, root, schemas.RULES)]
    keep = f"Set `{schemas.PRESERVE}: true` on status"
    if refused := next((each for each in losses if each.rule != schemas.PRUNED), None):
        yield _error(
            _place(schema, refused),
            message=f"The schema refuses the runner's {_paths([refused])}: {refused.demand}.",
            remedy="Remove this rule, or set manageStatus: false.",
        )
    elif whole := next((x for x in losses if x.path in ("status", "status.conditions")), None):
        yield _error(
            _place(schema, whole),
            message=f"The schema prunes {whole.path}, so {watch.kind} would show no conditions.",
            remedy=f"{keep}, or set manageStatus: false.",
        )
    elif losses:
        yield _warning(
            _place(schema, losses[0]),
            message=f"The schema prunes {_paths(losses)}.",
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


def _place(root: Any, fault: schemas.Fault) -> Place:
    if fault.rule != schemas.PRUNED:
        return place_of(fault.schema, fault.rule)
    steps = re.sub(r"\[\d+\]", ".items", f".{fault.path}".replace(".", ".properties."))
    return place_of(root, *steps.split(".")[1:-2])  # the object that lacks the field


def _paths(faults: Iterable[schemas.Fault]) -> str:
    return ", ".join(sorted({re.sub(r"\[\d+\]", "[]", fault.path) for fault in faults}))
