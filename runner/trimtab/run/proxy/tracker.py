"""Notes what one request read and wrote, for the triggers, the masking and the run's record."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import yaml

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.selectors import Selector
from trimtab.controller.trigger import rules
from trimtab.controller.trigger.inputs import Read
from trimtab.controller.watch.dependents import Dependents
from trimtab.controller.watch.triggers import Triggers
from trimtab.kube.discovery import Resource
from trimtab.kube.route import Call
from trimtab.model import objects
from trimtab.model.cause import Version
from trimtab.model.objects import CONFIG_MAP, SECRET, Key, Object
from trimtab.model.ownership import OWNER_NAME
from trimtab.run.proxy.messages import Answer, json_object
from trimtab.run.proxy.session import Session, Write
from trimtab.run.proxy.target import Target


@dataclass(frozen=True)
class RequestTracker:
    dependents: Dependents
    triggers: Triggers
    session: Session
    resource: Resource
    target: Target

    @property
    def key(self) -> Key:
        """What the URL names. The name is empty for a list or a POST."""
        namespace = self.target.namespace if self.resource.namespaced else ""
        return Key(self.resource.gvk, namespace, self.target.name)

    async def follow_owned(self, answer: Answer) -> bool:
        """Follow the kind if the answer holds a dependent. Say if it was not followed before."""
        namespaces = {self._key(obj).namespace for obj in self._dependents_in(answer)}
        return any([await self.follow(namespace, known=True) for namespace in namespaces])

    async def follow(self, namespace: str, *, known: bool) -> bool:
        gvk, session = self.resource.gvk, self.session
        if not rules.follows(session.watch, session.key, Key(gvk, namespace, "")):
            return False
        if known:
            session.places.add((gvk, namespace))
        return await self.dependents.follow(gvk, namespace)

    async def note_input(self, query: Mapping[str, str]) -> bool:
        """Register the read before it is made, so that no change can fall between the two."""
        gvk, watch = self.resource.gvk, self.session.watch
        if not watch.watch_read_resources or gvk not in {SECRET, CONFIG_MAP} - watch.blacklist:
            return False
        name, selector = self.target.name, Selector()
        with suppress(ValueError):  # one that we cannot read counts as matching everything
            selector = Selector() if name else Selector.parse(query.get("labelSelector", ""))
        for term in query.get("fieldSelector", "").split(","):
            if term.startswith("metadata.name="):
                name = name or term.partition("=")[2].lstrip("=")
        read = Read(gvk, self.target.namespace, name, selector)
        await self.dependents.follow(gvk, read.namespace)
        self.session.reads.add(read)
        self.dependents.inputs.add(self.session.key, read)
        return True

    def note_read(self, call: Call, answer: Answer, *, is_input: bool) -> None:
        everything = self.target.name or is_input or self.resource.gvk == SECRET
        for obj in answer.objects() if everything else self._dependents_in(answer):
            self.note_seen(obj)
            if is_input and _is_whole(obj):
                self.dependents.remember(self._key(obj), obj)
        if self.target.name and call.headers.get("Kubectl-Command") == "kubectl apply":
            self.session.borrowed.keep(self.key.gvk.kind, self.key.namespace, self.key.name)
            for terminating in filter(objects.is_deleting, answer.objects()):
                self.note_wanted(terminating)

    def note_watched(self, line: bytes) -> None:
        """Take one event of a watch, as `kubectl wait` and `helm --wait` make them."""
        if _may_hold_dependents(line) and isinstance(obj := json_object(line).get("object"), dict):
            self._note_stage_seen(obj)

    @contextmanager
    def writing(self) -> Iterator[Callable[[Call, Answer], None]]:
        """Hold back the echoes of a write, and yield the function that takes its answer."""
        written: list[Version] = []
        self.triggers.write_started(self.session.key, self.key)
        try:
            yield lambda call, answer: written.extend(self._note_written(call.method, answer))
        finally:
            self.triggers.write_ended(self.session.key, self.key, written)

    def note_seen(self, obj: Object) -> None:
        key = self._key(obj)
        self.session.versions[key] = obj["metadata"].get("resourceVersion", "")
        if _is_whole(obj):
            self.session.bases.note_seen(key, obj)
            if self.target.name and self.session.owner.may_share(key, obj):
                self.session.borrowed.note(self.resource, key, obj)
                if self.session.owner.may_need(key, obj):
                    self.session.borrowed.keep(key.gvk.kind, key.namespace, key.name)
        self._note_stage_seen(obj)
        self._hide(obj)

    def note_amended(self, obj: Object) -> None:
        """The proxy's own follow-up to a write is the run's doing too."""
        self.triggers.write_started(self.session.key, self.key)
        self.triggers.write_ended(self.session.key, self.key, [Version.of(obj)])
        self.note_seen(obj)

    def note_wanted(self, terminating: Object) -> None:
        self.triggers.wants_back(self.session.key, objects.uid(terminating))

    def base(self, version: str) -> Object | None:
        return self.session.bases.find(self.key, version, time.monotonic())

    def hide_request(self, body: bytes) -> None:
        if self.resource.gvk != SECRET:
            return
        # The refusal of a Secret may quote it.
        with suppress(yaml.YAMLError, RecursionError, ValueError):
            if isinstance(secret := json_object(body) or yaml.safe_load(body), dict):
                self._hide(secret)

    def _note_written(self, method: str, answer: Answer) -> Iterator[Version]:
        details = answer.document.get("details") or {}
        if not answer.ok or self.target.dry_run:
            self._hide(answer.document)
        elif method == "DELETE" and answer.document.get("kind") == "Status" and "uid" in details:
            self._note_deleted(self.key, details["uid"])
            yield Version(details["uid"], None)
        else:
            for obj in answer.objects():
                if method == "DELETE":
                    self._note_deleted(self._key(obj), objects.uid(obj))
                    yield Version.of(obj, deleted=not objects.is_deleting(obj))
                elif self._note_changed(obj, created=answer.status == 201):
                    yield Version.of(obj)
                self.note_seen(obj)

    def _note_changed(self, obj: Object, *, created: bool) -> bool:
        key, session, subresource = self._key(obj), self.session, self.target.subresource
        if session.versions.get(key) == Version.of(obj).resource_version:
            return False
        created &= not subresource
        session.writes.append(Write("created" if created else "updated", key, subresource))
        if created:
            self.dependents.created(key, obj)
        if subresource in ("", "scale"):
            session.bases.note_written(key, obj, time.monotonic())
        if not subresource and objects.uid(obj) == session.owner.uid:
            session.lets_go |= objects.is_deleting(obj) and not session.watch.holds(obj)
        return True

    def _note_deleted(self, key: Key, uid: str) -> None:
        session = self.session
        session.writes.append(Write("deleted", key))
        session.lets_go |= uid == session.owner.uid
        if not session.watch.trigger_on_own_writes:
            self.triggers.deleted(session.key, uid)

    def _note_stage_seen(self, obj: Object) -> None:
        if _is_whole(obj) and self._is_dependent(obj):
            self.triggers.saw(self.session.key, Version.of(obj))

    def _dependents_in(self, answer: Answer) -> Iterator[Object]:
        if _may_hold_dependents(answer.body):
            yield from filter(self._is_dependent, answer.objects())

    def _is_dependent(self, obj: Object) -> bool:
        session = self.session
        return session.key in rules.possible_owners([session.watch], self._key(obj), obj)

    def _hide(self, obj: Object) -> None:
        if self.resource.gvk == SECRET:
            self.session.mask.hide_secret(obj)
        elif self.target.subresource == "token" and obj.get("kind") == "TokenRequest":
            self.session.mask.hide(objects.status(obj).get("token", ""))

    def _key(self, obj: Object) -> Key:
        return Key.of(self.resource.gvk, obj)


def _may_hold_dependents(body: bytes) -> bool:
    return b'"ownerReferences"' in body or OWNER_NAME.encode() in body


def _is_whole(obj: Object) -> bool:
    named = "name" in obj.get("metadata", ())
    return named and obj.get("kind") not in ("PartialObjectMetadata", "Scale")
