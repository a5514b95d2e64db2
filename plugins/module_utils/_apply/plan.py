# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Rehearse a set of manifests against the server, so that bad input is refused before any write."""

from __future__ import annotations

import base64
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from .._kube.client import APPLY_PATCH, Client, in_parallel
from .._rules.diff import without_bookkeeping
from .._rules.errors import ApiError, UnknownKindError, refuse
from .._rules.objects import CRD, NAMESPACE, SECRET, Manifest, Object, Ref, dig
from .._rules.phases import Phase, phase_of
from .changes import Change, describe
from .schema import schema_problems

# An exported object carries these, and the server would take them for preconditions.
_SERVER_METADATA = (
    "creationTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
)


@dataclass(frozen=True)
class Step:
    """One object and its forecast. Unless `rehearsed`, the server could not judge it yet."""

    manifest: Manifest
    change: Change
    rehearsed: bool

    @property
    def ref(self) -> Ref:
        return self.change.ref


@dataclass(frozen=True)
class FieldManager:
    """Server-side apply under one manager's name."""

    client: Client
    name: str
    force: bool

    def rehearse(self, manifest: Manifest, previous: Object | None) -> Change:
        outcome = self._send(manifest, dryRun="All")
        return describe(previous, outcome, manifest.content, self.name)

    def write(self, manifest: Manifest, forecast: Change) -> Change:
        current = self._send(manifest)
        if without_bookkeeping(current) == without_bookkeeping(forecast.current):
            return replace(forecast, current=current)
        return describe(forecast.previous, current, manifest.content, self.name)

    def _send(self, manifest: Manifest, **query: str) -> Object:
        return self.client.patch(
            manifest.ref,
            manifest.content,
            content_type=APPLY_PATCH,
            fieldManager=self.name,
            force=self.force,
            # An apply refuses unknown fields anyway. More would only parse it again, for keys
            # that are given twice, which a dictionary cannot hold.
            fieldValidation="Ignore",
            **query,
        )


def still_served(client: Client, manifests: Sequence[Manifest]) -> list[Manifest]:
    """Prepare manifests for deletion, leaving out the kinds that have gone from the cluster.

    An object outlives its API version, so it is addressed by one that is served. A kind that looks
    misspelt stays in, for `locate` to refuse.
    """

    @cache
    def version_of(api_version: str, kind: str) -> str | None:
        if client.serves(api_version, kind):
            return api_version
        group = api_version.rpartition("/")[0]
        if elsewhere := client.find(group, kind):
            return elsewhere.api_version
        spellings = (each for each in client.kinds_seen() if each.lower() == kind.lower())
        is_misspelt = not group or any(client.find(group, each) for each in spellings)
        return api_version if is_misspelt else None

    return [
        replace(manifest, content={**manifest.content, "apiVersion": version})
        for manifest in manifests
        if (version := version_of(manifest.ref.api_version, manifest.ref.kind))
    ]


def locate(client: Client, manifests: Sequence[Manifest], namespace: str) -> list[Manifest]:
    """Give each manifest the namespace that its kind calls for, and refuse unknown kinds."""
    scopes: dict[tuple[str, str], bool | UnknownKindError] = {
        kind: dig(crd, "spec", "scope") != "Cluster" for kind, crd in _defined(manifests).items()
    }
    located: dict[tuple[str, ...], Manifest] = {}
    problems = []
    for manifest in manifests:
        kind = (manifest.ref.api_version, manifest.ref.kind)
        if kind not in scopes:
            try:
                scopes[kind] = client.resource(*kind).namespaced
            except UnknownKindError as error:
                scopes[kind] = error
        namespaced = scopes[kind]
        if isinstance(namespaced, UnknownKindError):
            problems.append(f"{manifest}: kind: {namespaced}")
            continue
        placed = _normalized(manifest, (manifest.ref.namespace or namespace) if namespaced else "")
        if namespaced and not placed.ref.namespace:
            problems.append(
                f"{manifest}: metadata.namespace: missing; set it there, or the option namespace"
            )
        elif (first := located.setdefault(placed.ref.identity, placed)).content != placed.content:
            problems.append(f"{placed}: metadata.name: also defined, differently, in {first}")
    refuse(problems)
    return list(located.values())


def rehearse(manager: FieldManager, manifests: Sequence[Manifest]) -> list[Step]:
    """Dry-run located manifests. Every refusal that no earlier write could cure is raised."""
    client = manager.client
    defined = _defined(manifests)
    unserved = {kind for kind in defined if not client.serves(*kind)}
    live = client.get_many(
        m.ref for m in manifests if (m.ref.api_version, m.ref.kind) not in unserved
    )
    new_namespaces = {r.name for r, obj in live.items() if r.group_kind == NAMESPACE and not obj}
    for ref in (ref for ref, obj in live.items() if dig(obj, "metadata", "deletionTimestamp")):
        client.warnings[f"{ref} is being deleted. Apply it again once it is gone."] = None

    def attempt(manifest: Manifest) -> Change | ApiError | None:
        if manifest.ref not in live:
            return None
        try:
            if manifest.ref.namespace in new_namespaces:
                return _validate_elsewhere(client, manifest)
            return manager.rehearse(manifest, live[manifest.ref])
        except ApiError as error:
            return error

    outcomes = list(zip(manifests, in_parallel(attempt, manifests), strict=True))
    pending = [m for m, o in outcomes if not isinstance(o, Change) or o.action != "unchanged"]
    first_write = min((phase_of(m.ref) for m in pending), default=Phase.CUSTOM_RESOURCES)
    redefined = _defined(pending)
    steps, problems, conflicts = [], [], []
    for manifest, outcome in outcomes:
        ref = manifest.ref
        awaits_crd = (ref.api_version, ref.kind) in redefined
        if isinstance(outcome, Change):
            steps.append(Step(manifest, outcome, rehearsed=not awaits_crd))
        elif (
            outcome is None
            or (awaits_crd and outcome.status != 409)
            or webhook_is_down(outcome)
            or (first_write < phase_of(ref) and _lacks_prerequisite(outcome, pending))
        ):
            steps.append(Step(manifest, _forecast(manifest, live.get(ref), manager.name), False))
        else:
            problems.append(explain(manifest, outcome))
            conflicts += conflicts_in(ref, outcome)
    if not problems:  # So the server has accepted the schemas.
        problems = [
            f"{manifest}: {problem}"
            for manifest in manifests
            if (crd := redefined.get((manifest.ref.api_version, manifest.ref.kind)))
            for problem in schema_problems(manifest.content, crd)
        ]
    refuse(problems, **({"conflicts": conflicts} if conflicts else {}))
    return steps


def webhook_is_down(error: ApiError) -> bool:
    return error.status >= 500 and bool(
        re.search("failed calling webhook|conversion webhook", str(error))
    )


def conflicts_in(ref: Ref, error: ApiError) -> list[dict[str, Any]]:
    return [
        {**ref.as_result(), "field": cause.get("field", "").lstrip("."), "manager": match[1]}
        for cause in error.causes
        if cause.get("reason") == "FieldManagerConflict"
        and (match := re.search('"(.*?)"', cause.get("message", "")))
    ]


def explain(manifest: Manifest, error: ApiError) -> str:
    """Word a refusal with the file, the document and the field."""
    if conflicts := conflicts_in(manifest.ref, error):
        owners = "; ".join(f'{c["field"]} is managed by "{c["manager"]}"' for c in conflicts)
        return (
            f"{manifest}: {owners}. Leave such fields out of the manifest, "
            "or set force_conflicts to take them over"
        )
    if error.status == 422 and error.causes and all(c.get("field") for c in error.causes):
        reason = "; ".join(f"{c['field']}: {_shortened(c['message'])}" for c in error.causes)
    else:
        reason = re.sub(r"^failed to create typed patch object \(.*?\): \.?", "", str(error))
        reason = re.sub(r"&?value\.valueUnstructured\{Value:(.*?)\}", r"\1", reason)
    return f"{manifest}: {reason}"


def _shortened(message: str) -> str:
    # The server quotes a whole pod template before saying that it is immutable.
    return message if len(message) < 500 else f"{message[:100]} ... {message[-300:]}"


def _defined(manifests: Sequence[Manifest]) -> dict[tuple[str, str], Object]:
    """Return the CRDs among the manifests, by the apiVersion and kind that they serve."""
    kinds = {}
    for crd in (m.content for m in manifests if m.ref.group_kind == CRD):
        versions = dig(crd, "spec", "versions")
        for version in versions if isinstance(versions, list) else ():
            if dig(version, "served"):
                api_version = f"{dig(crd, 'spec', 'group')}/{dig(version, 'name')}"
                kinds[api_version, str(dig(crd, "spec", "names", "kind"))] = crd
    return kinds


def _normalized(manifest: Manifest, namespace: str) -> Manifest:
    content = {key: value for key, value in manifest.content.items() if key != "status"}
    dropped = (*_SERVER_METADATA, "namespace")
    content["metadata"] = {k: v for k, v in content["metadata"].items() if k not in dropped}
    if namespace:
        content["metadata"]["namespace"] = namespace
    if manifest.ref.group_kind == SECRET and content.get("stringData"):
        # The server does not track who set stringData's keys, so it would never remove one.
        content["data"] = dict(content.get("data") or {}) | {
            key: base64.b64encode(text.encode()).decode()
            for key, text in content.pop("stringData").items()
        }
    return replace(manifest, content=content)


def _validate_elsewhere(client: Client, manifest: Manifest) -> ApiError | None:
    """Have the server check an object whose namespace does not exist yet, by a dry run in another.

    Only a verdict on the object's own fields counts: rights and policies differ by namespace.
    """
    content = manifest.content
    stand_in = {**content, "metadata": {**content["metadata"], "namespace": "default"}}
    try:
        client.create(stand_in, dryRun="All", fieldValidation="Strict")
    except ApiError as error:
        if error.status in (400, 422) and not re.search("webhook|AdmissionPolicy", str(error)):
            return error
    return None


def _lacks_prerequisite(error: ApiError, pending: Sequence[Manifest]) -> bool:
    """Say whether a refusal is for want of something that is about to be written."""
    message = str(error)
    return error.status in (403, 404) and any(
        manifest.ref.name in message
        and phase_of(manifest.ref) < Phase.WORKLOADS
        and re.search(
            rf'(?:"|with name ){re.escape(manifest.ref.name)}"? (?:not|was) found', message
        )
        for manifest in pending
    )


def _forecast(manifest: Manifest, previous: Object | None, manager: str) -> Change:
    return describe(previous, _overlaid(previous, manifest.content), manifest.content, manager)


def _overlaid(base: Any, top: Any) -> Any:
    if isinstance(base, dict) and isinstance(top, dict):
        return base | {key: _overlaid(base.get(key), value) for key, value in top.items()}
    return top
