# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Kubernetes Events, as the runner and the `event` module both record them."""

from __future__ import annotations

import hashlib
import json

from .objects import Object, Ref

COMPONENT = "trimtab"


def namespace_for(subject_namespace: str) -> str:
    # The API server accepts an Event about a cluster-scoped object nowhere else.
    return subject_namespace or "default"


def new_event(
    ref: Ref, uid: str, *, type_: str, reason: str, message: str, now: str, by: str = COMPONENT
) -> Object:
    """The same news gets the same name, by which a repeat can find the first."""
    about = {"apiVersion": ref.api_version, "kind": ref.kind, "name": ref.name, "uid": uid}
    content = {
        "involvedObject": about | ({"namespace": ref.namespace} if ref.namespace else {}),
        "reason": reason,
        "message": message,
        "type": type_,
        "source": {"component": by},
        "reportingComponent": by,
    }
    digest = hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]
    name = f"{ref.name[:200].rstrip('.-')}.{digest}"
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": name, "namespace": namespace_for(ref.namespace)},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
        **content,
    }


def unnamed(event: Object) -> Object:
    """Leave the name to the server, for a writer that does not look for an earlier Event."""
    prefix = event["involvedObject"]["name"][:200].rstrip(".-")
    metadata = {"generateName": f"{prefix}-", "namespace": event["metadata"]["namespace"]}
    return {**event, "metadata": metadata}


def repeat(count: int, now: str) -> Object:
    """Return the merge patch for an Event that has happened `count` times before."""
    return {"count": count + 1, "lastTimestamp": now}
