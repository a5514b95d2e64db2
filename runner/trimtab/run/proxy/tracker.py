"""Notes what one request read and wrote, for the footprint, the masking and the controller."""

import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

import yaml

from trimtab.config.following import follows, possible_owners
from trimtab.kube.discovery import Resource
from trimtab.model import objects
from trimtab.model.cause import Version
from trimtab.model.footprint import Read, Write
from trimtab.model.objects import SECRET, Key, Object
from trimtab.model.ownership import OWNER_NAME
from trimtab.model.snapshot import Snapshot
from trimtab.model.versions import in_other_version
from trimtab.run.messages import Wrote
from trimtab.run.proxy.messages import Answer, json_object
from trimtab.run.proxy.session import Session
from trimtab.run.proxy.target import Target


@dataclass(frozen=True)
class RequestTracker:
    session: Session
    resource: Resource
    target: Target
    _written: list[Version] = field(default_factory=list)
    _created: dict[Key, Snapshot] = field(default_factory=dict)

    @property
    def key(self) -> Key:
        """What the URL names. The name is empty for a list or a POST."""
        namespace = self.target.namespace if self.resource.namespaced else ""
        return Key(self.resource.gvk, namespace, self.target.name)

    async def follow_owned(self, found: Iterable[Object]) -> bool:
        """Follow the kind if a dependent is among these. Say if it was not followed before."""
        namespaces = {self._key(obj).namespace for obj in found if self.is_dependent(obj)}
        return any([await self.follow(namespace, known=True) for namespace in namespaces])

    async def follow(self, namespace: str, *, known: bool) -> bool:
        gvk, session = self.resource.gvk, self.session
        if not follows(session.watch, session.key, Key(gvk, namespace, "")):
            return False
        if known:
            session.footprint.note_place((gvk, namespace))
        return await session.uplink.follow(gvk, namespace)

    def is_dependent(self, obj: Object) -> bool:
        session = self.session
        return session.key in possible_owners([session.watch], self._key(obj), obj)

    def note_watched(self, line: bytes) -> None:
        """Take one event of a watch, as `kubectl wait` and `helm --wait` make them."""
        if not (self.resource.gvk == SECRET or _may_hold_dependents(line)):
            return
        if isinstance(obj := json_object(line).get("object"), dict):
            self._note_stage_seen(obj)
            for each in [obj, *(row.get("object") or {} for row in obj.get("rows") or ())]:
                self._hide(each)

    @asynccontextmanager
    async def writing(self) -> AsyncIterator[None]:
        """Have the echoes of a write held back until the controller knows whose they are."""
        session = self.session
        try:
            await session.uplink.writing(self.key)
            yield
        finally:
            session.uplink.wrote(Wrote(self.key, self._written, self._created, session.lets_go))

    def note_seen(self, obj: Object) -> None:
        key = self._key(obj)
        self.session.versions[key] = obj["metadata"].get("resourceVersion", "")
        if is_whole(obj):
            self.session.bases.note_seen(key, obj)
            if self.target.name and self.session.owner.may_share(key, obj):
                self.session.borrowed.note(self.resource, key, obj)
                if self.session.owner.may_need(key, obj):
                    self.session.borrowed.keep(key.gvk.kind, key.namespace, key.name)
        self._note_stage_seen(obj)
        self.note_owner_version(obj)
        self._hide(obj)

    def note_owner_version(self, obj: Object, *, by_role: bool = False) -> None:
        owner = self.session.owner
        if any(each["uid"] == owner.uid for each in in_other_version(obj, owner.key.gvk)):
            self.session.footprint.note_other_version(self._key(obj), by_role=by_role)

    def note_amended(self, obj: Object) -> None:
        """The proxy's own follow-up to a write is the run's doing too."""
        self._written.append(Version.of(obj))
        self.note_seen(obj)

    def note_wanted(self, terminating: Object) -> None:
        self.session.footprint.note_wanted(objects.uid(terminating), True)

    def base(self, version: str) -> Object | None:
        return self.session.bases.find(self.key, version, time.monotonic())

    def hide_request(self, body: Object | bytes) -> None:
        if self.resource.gvk != SECRET:
            return
        # The refusal of a Secret may quote it.
        with suppress(yaml.YAMLError, RecursionError, ValueError):
            secret = body if isinstance(body, dict) else json_object(body) or yaml.safe_load(body)
            if isinstance(secret, dict):
                self._hide(secret)

    def note_written(self, method: str, answer: Answer) -> None:
        self._weigh_outcome(method, answer)
        details = answer.document.get("details") or {}
        if not answer.ok or self.target.dry_run:
            self._hide(answer.document)
        elif method == "DELETE" and answer.document.get("kind") == "Status" and "uid" in details:
            self._note_deleted(self.key, details["uid"])
            self._written.append(Version(details["uid"], None))
        else:
            for obj in answer.objects():
                if method == "DELETE":
                    self._note_deleted(self._key(obj), objects.uid(obj))
                    self._written.append(Version.of(obj, deleted=not objects.is_deleting(obj)))
                elif self._note_changed(obj, created=answer.status == 201):
                    self._written.append(Version.of(obj))
                self.note_seen(obj)

    def _weigh_outcome(self, method: str, answer: Answer) -> None:
        """A write that changes nothing tells the role something too. A read must vouch for that."""
        session = self.session
        was_read = self.key in session.versions or (
            self.key.name and Read(*self.key) in session.answers
        )
        if not (was_read and (answer.ok or answer.status in (404, 409, 422))):
            what = f"got {answer.status} for a write to {self.target.plural}"
            session.footprint.note_doubt(what, self.target.right(method))

    def _note_changed(self, obj: Object, *, created: bool) -> bool:
        key, session, subresource = self._key(obj), self.session, self.target.subresource
        if session.versions.get(key) == Version.of(obj).resource_version:
            return False
        created &= not subresource
        write = Write("created" if created else "updated", key, subresource)
        session.footprint.note_write(write, Version.of(obj).resource_version)
        session.write_count += 1
        if created and self.is_dependent(obj):
            self._created[key] = Snapshot.of(key.gvk, obj)
        if subresource in ("", "scale"):
            session.bases.note_written(key, obj, time.monotonic())
        if not subresource and objects.uid(obj) == session.owner.uid:
            session.lets_go |= objects.is_deleting(obj) and not session.watch.holds(obj)
        return True

    def _note_deleted(self, key: Key, uid: str) -> None:
        session = self.session
        session.footprint.note_write(Write("deleted", key), None)
        session.write_count += 1
        session.lets_go |= uid == session.owner.uid
        if not session.watch.trigger_on_own_writes:
            session.footprint.note_wanted(uid, False)

    def _note_stage_seen(self, obj: Object) -> None:
        if is_whole(obj) and self.is_dependent(obj):
            self.session.footprint.note_seen(Version.of(obj))

    def _hide(self, obj: Object) -> None:
        if self.resource.gvk == SECRET:
            self.session.mask.hide_secret(obj)
        elif self.target.subresource == "token" and obj.get("kind") == "TokenRequest":
            self.session.mask.hide(objects.status(obj).get("token", ""))

    def _key(self, obj: Object) -> Key:
        return Key.of(self.resource.gvk, obj)


def _may_hold_dependents(body: bytes) -> bool:
    return b'"ownerReferences"' in body or OWNER_NAME.encode() in body


def is_whole(obj: Object) -> bool:
    named = "name" in obj.get("metadata", ())
    return named and obj.get("kind") not in ("PartialObjectMetadata", "Scale")
