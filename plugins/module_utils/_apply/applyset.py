# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Remember which objects belong together, by the ApplySet convention, so that they can be pruned.

The record is a ConfigMap that lists the members' kinds and namespaces; members carry a label. The
record is widened before members are written and narrowed after they are deleted, so a run that is
cut short loses track of nothing.
"""

from __future__ import annotations

import base64
import hashlib
import threading
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace

from .._kube.client import Client
from .._kube.parallel import in_parallel
from .._rules.errors import ApiError, Error, InputError
from .._rules.objects import Manifest, Object, Ref, dig
from .contents import uid_of
from .fields import Path, applied_by, holdings, path_to
from .lock import LOCK, Lock, OvertakenError

FIELD_MANAGER = "trimtab"
PART_OF = "applyset.kubernetes.io/part-of"
MEMBERSHIP = path_to("metadata", "labels", PART_OF)

_MANAGERS = "trimtab/field-managers"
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


def set_in_use(obj: Object) -> str:
    """Return the id of the set that an object belongs to or records, or nothing."""
    return set_of(obj) or str(dig(obj, "metadata", "labels", _ID, default=""))


def as_member(manifest: Manifest, id_: str) -> Manifest:
    metadata = manifest.content["metadata"]
    labels = {**(metadata.get("labels") or {}), PART_OF: id_}
    return replace(
        manifest, content={**manifest.content, "metadata": {**metadata, "labels": labels}}
    )


class ApplySet:
    """A set as the cluster recorded it once no other run was changing it."""

    def __init__(self, client: Client, ref: Ref, manager: str, record: Object | None) -> None:
        self.ref, self.id = ref, set_id(ref)
        self.exists = record is not None
        self._client, self._manager = client, manager
        self._lock: Lock | None = None
        self._first_write = threading.Lock()
        notes = dig(record, "metadata", "annotations", default={})
        tool = notes.get(_TOOLING, "").partition("/")[0]
        if record and tool != "trimtab":
            use = f"records a set that {tool} manages" if tool else "exists and records no set"
            raise InputError(f"{ref} {use}; choose another name")
        self._kinds, self._namespaces = _split(notes, _KINDS), _split(notes, _NAMESPACES)
        self._version = dig(record, "metadata", "resourceVersion")
        self._implied = {FIELD_MANAGER, *(h.manager for h in holdings(record) if h.is_applied)}
        self._managers = {manager, *self._implied, *_split(notes, _MANAGERS)}
        self.found = self.record((), widen=True) if record else None
        """The part of the record that this class writes, as it was read."""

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
        labelled = {uid_of(obj): obj for objects in found for obj in objects}
        return [obj for obj in labelled.values() if self._is_member(obj, labelled)]

    def _is_member(self, obj: Object, labelled: Collection[str]) -> bool:
        """Controllers copy labels to what they make, and adopt what others made."""
        ours = {path for manager in self._managers for path in applied_by(obj, manager)}
        return MEMBERSHIP in ours and not any(
            owner["uid"] in labelled or (owner.get("controller") and _path_to(owner) not in ours)
            for owner in dig(obj, "metadata", "ownerReferences", default=())
        )

    def names_of_others(self) -> dict[str, str]:
        """Return the records of the other sets by their ids, which tell a reader nothing."""
        for scope in ("", self.ref.namespace):  # As far as the account's rights go.
            try:
                records = self._client.list("v1", "ConfigMap", scope, labels=_ID)
            except ApiError as error:
                if error.status != 403:
                    raise
            else:
                return {set_id(ref): str(ref) for ref in map(Ref.of, records)}
        return {}

    def record(self, refs: Collection[Ref], *, widen: bool = False) -> Object:
        """Return the record of a set of these members; with `widen`, of the earlier ones too."""
        kinds, namespaces = self._extent(refs, widen=widen)
        annotations = {
            _TOOLING: "trimtab/v1",
            _KINDS: _joined(kinds),
            _NAMESPACES: _joined(namespaces),
        }
        if managers := self._managers - self._implied:
            annotations[_MANAGERS] = _joined(managers)
        metadata = {
            "name": self.ref.name,
            "namespace": self.ref.namespace,
            "labels": {_ID: self.id},
            "annotations": annotations,
        }
        return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}

    def _extent(self, refs: Collection[Ref], *, widen: bool) -> tuple[set[str], set[str]]:
        kinds = {".".join(filter(None, reversed(ref.group_kind))) for ref in refs}
        namespaces = {ref.namespace for ref in refs}
        if widen:
            kinds, namespaces = kinds | self._kinds, namespaces | self._namespaces
        return kinds, namespaces - {"", self.ref.namespace}

    def widen(self, refs: Collection[Ref]) -> None:
        """Record that the set holds these too. The first call takes the lock."""
        record = self.record(refs, widen=True)
        kinds, namespaces = self._extent(refs, widen=True)
        if not self._lock:
            self._take_lock(record)
        elif (kinds, namespaces) == (self._kinds, self._namespaces):
            self._lock.check()
        else:
            self._write(record)
        self._kinds, self._namespaces = kinds, namespaces

    def narrow(self, refs: Collection[Ref]) -> None:
        """Record that the set holds these and nothing else."""
        record = self.record(refs)
        if record != self.record((), widen=True):
            self._write(record)
            self._kinds, self._namespaces = self._extent(refs, widen=False)

    def _write(self, record: Object) -> None:
        self.hold()
        self._client.patch(self.ref, record, fieldManager=self._manager)

    def hold(self) -> None:
        """Make sure that no other run has changed the set since it was read, or will."""
        with self._first_write:
            if self._lock:
                self._lock.check()
            else:
                self.widen(())

    def is_outdated(self) -> bool:
        """Whether another run has written the record since it was read."""
        with suppress(Error):
            if not self._lock:
                record = self._client.get(self.ref)
                return bool(dig(record, "metadata", "resourceVersion") != self._version)
        return False

    def release(self) -> None:
        if self._lock:
            self._lock.release()

    def _take_lock(self, record: Object) -> None:
        lock = Lock(self._client, self.ref)
        metadata = record["metadata"]
        metadata["annotations"][LOCK] = lock.value
        try:
            if self.exists:
                metadata["resourceVersion"] = self._version
                self._client.patch(self.ref, record, fieldManager=self._manager)
            else:
                self._client.create(record, fieldManager=self._manager)
        except ApiError as error:
            if error.status == 409 or (error.status == 404 and self.exists):
                raise OvertakenError(f"Other runs keep changing the set of {self.ref}") from None
            raise
        self._lock = lock
        lock.start()


def _path_to(owner: Object) -> Path:
    return *path_to("metadata", "ownerReferences"), f'k:{{"uid":"{owner["uid"]}"}}'


def _split(annotations: Object, key: str) -> set[str]:
    return set(filter(None, annotations.get(key, "").split(",")))


def _joined(names: Iterable[str]) -> str:
    return ",".join(sorted(names))
