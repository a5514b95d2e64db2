"""What the simulator does next about one object.

Each step is worked out from the stored objects and the time alone. So a simulator can be stopped
at any moment, and another goes on from there.
"""

import hashlib
import math
from dataclasses import dataclass
from datetime import UTC, datetime
from ipaddress import IPv4Network

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.times import timestamp
from trimtab.model.objects import Object, status, uid

# Reserved and never routed, so a role that calls such an address reaches no real host.
_ADDRESSES = IPv4Network("240.0.0.0/5")


@dataclass(frozen=True)
class Write:
    method: str
    path: str
    body: Object


@dataclass(frozen=True)
class Wait:
    until: float = math.inf
    """When to look again, if the object has not changed by then."""


Step = Write | Wait


def path_of(plural: str, obj: Object) -> str:
    metadata = obj["metadata"]
    scope = f"/namespaces/{metadata['namespace']}" if "namespace" in metadata else ""
    return f"/api/v1{scope}/{plural}/{metadata['name']}"


def report(plural: str, obj: Object, fields: Object, otherwise: Wait | None = None) -> Step:
    """Write these fields of the status, unless they are there or the object has moved on."""
    if all(status(obj).get(name) == value for name, value in fields.items()):
        return otherwise or Wait()
    precondition = {"resourceVersion": obj["metadata"]["resourceVersion"]}
    body = {"metadata": precondition, "status": fields}
    return Write("PATCH", f"{path_of(plural, obj)}/status", body)


def remove(plural: str, obj: Object) -> Write:
    options = {"gracePeriodSeconds": 0, "preconditions": {"uid": uid(obj)}}
    return Write("DELETE", path_of(plural, obj), options)


def address_of(obj: Object) -> str:
    number = int.from_bytes(hashlib.sha256(uid(obj).encode()).digest())
    return str(_ADDRESSES[number % _ADDRESSES.num_addresses])


def stamp(moment: float) -> str:
    return timestamp(datetime.fromtimestamp(moment, UTC))


def moment_of(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()
