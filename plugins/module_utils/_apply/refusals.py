# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the server means when it refuses a write, and how to tell the manifest's author."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from .._rules.errors import ApiError
from .._rules.objects import Manifest, Object, Ref, dig
from .._rules.phases import Phase, phase_of

_IMMUTABLE = re.compile(
    "immutable|cannot change roleRef|may not change|may not be changed|are forbidden"
    "|cannot be updated|cannot be changed"
)
# The words in which an object of these kinds makes the server refuse another.
_POLICIES = {
    "LimitRange": "(maximum|minimum) .* usage per|limit to request ratio",
    "ResourceQuota": "(exceeded|failed|status unknown for) quota",
    "Namespace": "violates PodSecurity",
    "StorageClass": "must support resize",
}


def webhook_is_down(error: ApiError) -> bool:
    return error.status >= 500 and bool(
        re.search("failed calling webhook|conversion webhook", str(error))
    )


def is_immutable(error: ApiError) -> bool:
    return error.status == 422 and bool(_IMMUTABLE.search(str(error)))


def forbidden_fields(error: ApiError) -> list[str]:
    """Return the fields that may not stand beside another's value."""
    return [
        cause.get("field", "")
        for cause in error.causes
        if re.search("may not be specified when|only allowed for", cause.get("message", ""))
    ]


def conflicts_in(ref: Ref, error: ApiError) -> list[dict[str, Any]]:
    return [
        {**ref.as_result(), "field": cause.get("field", "").lstrip("."), "manager": match[1]}
        for cause in error.causes
        if cause.get("reason") == "FieldManagerConflict"
        and (match := re.search('"(.*?)"', cause.get("message", "")))
    ]


def lacks(error: ApiError, ref: Ref) -> bool:
    """Say whether a refusal is for want of an object."""
    message = str(error)
    return (
        error.status in (403, 404)
        and ref.name in message
        and phase_of(ref) < Phase.WORKLOADS
        and bool(re.search(rf'(?:"|with name ){re.escape(ref.name)}"? (?:not|was) found', message))
    )


def obstacle(error: ApiError, refused: Ref, objects: Iterable[Object]) -> Ref | None:
    """Return one of the live objects that, as it stands, may be the reason for a refusal."""
    allocated = set(re.findall(r"(\S+): provided \w+ is already allocated", str(error)))
    for obj in objects:
        ref = Ref.of(obj)
        if ref.kind == "Service" and ref != refused and allocated & allocations(obj):
            return ref
        scope = ref.name if ref.kind == "Namespace" else ref.namespace or refused.namespace
        words = _POLICIES.get(ref.kind) if scope == refused.namespace else None
        if words and error.status == 403 and re.search(words, str(error)):
            return ref
    return None


def allocations(service: Object) -> set[str]:
    """Return the ports and addresses that only one Service in a cluster can have."""
    ports = [dig(port, "nodePort") for port in dig(service, "spec", "ports", default=())]
    others = [dig(service, "spec", key) for key in ("clusterIP", "healthCheckNodePort")]
    return {str(each) for each in (*ports, *others) if each}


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
    message = re.sub(r"(?s)^Invalid value: [\w.&]*\{.{200,}\}: ", "", message)
    return message if len(message) < 500 else f"{message[:100]} ... {message[-300:]}"
