# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Remember which objects belong together, by the ApplySet convention, so that they can be pruned.

The record is a ConfigMap that lists the members' kinds and namespaces; members carry a label. The
record is widened before members are written and narrowed after they are deleted, so a run that is
cut short loses track of nothing.
"""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from .._kube.client import Client, in_parallel
from .._rules.errors import ApiError, InputError
from .._rules.objects import Manifest, Object, Ref, dig

PART_OF = "applyset.kubernetes.io/part-of"
_ID = "applyset.kubernetes.io/id"
_TOOLING = "applyset.kubernetes.io/tooling"
_KINDS = "applyset.kubernetes.io/contains-group-kinds"
_NAMESPACES = "applyset.kubernetes.io/additional-namespaces"


def set_id(parent: Ref) -> str:
    group, kind = parent.group_kind
    digest = hashlib.sha256(f"{parent.name}.{parent.namespace}.{kind}.{group}".encode()).digest()
    return f"applyset-{base64.urlsafe_b64encode(digest).decode().rstrip('=')}-v1"


def set_of(obj: Object | None) -> str:
    """Return the id of the set that an object belongs to, or nothing."""
    return str(dig(obj, "metadata", "labels", PART_OF, default=""))


def as_member(manifest: Manifest, id_: str) -> Manifest:
    metadata = manifest.content["metadata"]
    labels = {**(metadata.get("labels") or {}), PART_OF: id_}
    return replace(
        manifest, content={**manifest.content, "metadata": {**metadata, "labels": labels}}
    )


class ApplySet:
    """A set as the cluster recorded it when this was made."""

    def __init__(self, client: Client, name: str, namespace: str) -> None:
        self.ref = Ref("v1", "ConfigMap", name, namespace)
        self.id = set_id(self.ref)
        self._client = client
        record = client.get(self.ref)
        self.exists = record is not None
        annotations = dig(record, "metadata", "annotations", default={})
        tool = annotations.get(_TOOLING, "").partition("/")[0]
        if record and tool != "trimtab":
            use = f"records a set that {tool} manages" if tool else "exists and records no set"
            raise InputError(f"{self.ref} {use}; choose another name")
        self._kinds = set(filter(None, annotations.get(_KINDS, "").split(",")))
        self._namespaces = set(filter(None, annotations.get(_NAMESPACES, "").split(",")))

    def members(self) -> list[Object]:
        scopes = []
        for recorded in sorted(self._kinds):
            kind, group = recorded.partition(".")[::2]
            if resource := self._client.find(group, kind):
                namespaces = (
                    {self.ref.namespace, *self._namespaces} if resource.namespaced else {""}
                )
                scopes += [(resource.api_version, kind, each) for each in sorted(namespaces)]
        found = in_parallel(lambda s: self._client.list(*s, labels=f"{PART_OF}={self.id}"), scopes)
        return [obj for objects in found for obj in objects if _was_applied(obj)]

    def others_in(self, namespace: str) -> list[Ref]:
        """Return the records of the other sets that have a place in a namespace."""
        return [
            Ref.of(record)
            for record in self._others(namespace)
            if namespace == record["metadata"]["namespace"]
            or namespace
            in dig(record, "metadata", "annotations", _NAMESPACES, default="").split(",")
        ]

    def names_of_others(self) -> dict[str, str]:
        """Return the records of the other sets by their ids, which tell a reader nothing."""
        return {set_id(ref): str(ref) for ref in map(Ref.of, self._others(self.ref.namespace))}

    def _others(self, namespace: str) -> Sequence[Object]:
        """Return other sets' records: all, or those in `namespace`, as the account's rights go."""
        for scope in ("", namespace):
            try:
                return self._client.list("v1", "ConfigMap", scope, labels=f"{_ID},{_ID}!={self.id}")
            except ApiError as error:
                if error.status != 403:
                    raise
        return []

    def record(self, refs: Collection[Ref], *, widen: bool = False) -> Manifest:
        """Return the record of a set of these members; with `widen`, of the earlier ones too."""
        kinds = {".".join(filter(None, reversed(ref.group_kind))) for ref in refs}
        namespaces = {ref.namespace for ref in refs}
        if widen:
            kinds, namespaces = kinds | self._kinds, namespaces | self._namespaces
        annotations = {
            _TOOLING: "trimtab/v1",
            _KINDS: _joined(kinds),
            _NAMESPACES: _joined(namespaces - {"", self.ref.namespace}),
        }
        metadata = {
            "name": self.ref.name,
            "namespace": self.ref.namespace,
            "labels": {_ID: self.id},
            "annotations": annotations,
        }
        content = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}
        return Manifest(content, "the set's record")


def _joined(names: Iterable[str]) -> str:
    return ",".join(sorted(names))


def _was_applied(obj: Object) -> bool:
    # Controllers copy labels, from a Service to its Endpoints for one. Copies are not members.
    return any(
        entry.get("operation") == "Apply"
        and dig(entry, "fieldsV1", "f:metadata", "f:labels", f"f:{PART_OF}") is not None
        for entry in dig(obj, "metadata", "managedFields", default=())
    )
