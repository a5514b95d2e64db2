"""One request about a stored object: gives what it creates an owner, and notes what it touches."""

import asyncio
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import yaml

from trimtab.kube.client import Client
from trimtab.kube.discovery import Resource
from trimtab.kube.errors import ApiError, KubeError, UnreachableError
from trimtab.kube.route import Call
from trimtab.kube.updates import amend
from trimtab.model import objects
from trimtab.model.objects import CONFIG_MAP, SECRET, Key, Object
from trimtab.model.ownership import OWNER_NAME, owner_metadata
from trimtab.model.selectors import Selector
from trimtab.proxy.messages import Answer, end_to_end, json_object
from trimtab.proxy.rebase import rebased
from trimtab.proxy.session import Session, Write
from trimtab.proxy.target import Target
from trimtab.trigger import rules
from trimtab.trigger.attribution import Version
from trimtab.trigger.inputs import Read
from trimtab.watch.dependents import Dependents
from trimtab.watch.triggers import Triggers

_OWNER_ATTEMPTS = 4
_REBASE_ATTEMPTS = 5
_BASES_KEPT = 50


async def fetch(client: Client, call: Call) -> Answer:
    async with client.exchange(call) as response:
        return Answer(response.status, end_to_end(response.headers), await response.read())


@dataclass(frozen=True)
class Exchange:
    client: Client
    dependents: Dependents
    triggers: Triggers
    session: Session
    resource: Resource
    target: Target

    async def read(self, call: Call, query: Mapping[str, str]) -> Answer:
        is_input = await self._note_input(query)
        answer = await fetch(self.client, call)
        if not answer.ok or self.target.subresource:
            return answer
        if await self._follow_owned(answer):
            # The watch began after this read, and would not see a change between the two.
            answer = await fetch(self.client, call)
        if self.target.name or is_input or self.resource.gvk == SECRET:
            for obj in answer.objects():
                self._note_seen(obj)
                if is_input and answer.document["kind"].startswith(self.resource.gvk.kind):
                    self.dependents.remember(self._key(obj), obj)
        return answer

    async def write(self, call: Call, *, inject_owner: bool) -> Answer:
        content_type = call.headers.get("Content-Type", "")
        may_create = call.method == "POST" or content_type.startswith("application/apply-patch")
        needs_owner = inject_owner and may_create and not self.target.subresource
        if self.resource.gvk == SECRET:
            self._hide_request(call.body or b"")
        if needs_owner:
            await self._follow(self.target.namespace, known=False)
        # A reference inside an apply would be ours to keep, and the next apply would drop it.
        if needs_owner and call.method == "POST" and (body := self._with_owner(call.body or b"")):
            call, needs_owner = replace(call, body=body), False

        written: list[Version] = []
        writer, target = (
            self.session.key,
            Key(self.resource.gvk, self.target.namespace, self.target.name),
        )
        self.triggers.write_started(writer, target)
        try:
            answer = await self._send(call, target)
            if not answer.ok or self.target.dry_run:
                self._hide(answer.document)
                return answer
            written += self._note_written(call.method, answer)
            if needs_owner and answer.status == 201 and (owned := await self._add_owner(answer)):
                written.append(Version.of(owned))
                answer = replace(answer, body=json.dumps(owned).encode())
                self._note_seen(owned)
            for obj in (
                answer.objects() if answer.status == 201 and not self.target.subresource else ()
            ):
                self.dependents.created(self._key(obj), obj)
        finally:
            self.triggers.write_ended(writer, target, written)
        await self._follow_owned(answer)
        return answer

    async def _send(self, call: Call, key: Key) -> Answer:
        answer = await fetch(self.client, call)
        if answer.status != 409 or call.method not in ("PUT", "PATCH") or self.target.subresource:
            return answer
        write = json_object(call.body or b"")
        version = str((write.get("metadata") or {}).get("resourceVersion"))
        if not (read := self.session.bases.get((key, version))):
            return answer
        for _ in range(_REBASE_ATTEMPTS):
            live = await self.client.find(self.resource.path_of(key))
            if not (again := live and rebased(write, read, live)):
                break
            answer = await fetch(self.client, replace(call, body=json.dumps(again).encode()))
            if answer.status != 409:
                break
        return answer

    def _with_owner(self, body: bytes) -> bytes | None:
        obj = json_object(body)
        if not isinstance(obj.get("metadata"), dict) or objects.is_too_deep(obj):
            return None
        try:
            obj["metadata"] |= self._owner_metadata(obj)
        except (AttributeError, TypeError):  # malformed, and the API server will say how
            return None
        return json.dumps(obj).encode()

    async def _add_owner(self, created: Answer) -> Object | None:
        if not (obj := next(created.objects(), None)):
            return None
        key, attempt = self._key(obj), 0
        while True:
            try:
                return await amend(
                    self.client,
                    self.resource.path_of(key),
                    obj,
                    lambda latest: {"metadata": self._owner_metadata(latest)},
                    guard=self.session.guard,
                )
            except KubeError as error:
                # There is no later chance: from now on this is an existing object.
                passing = isinstance(error, UnreachableError) or getattr(error, "status", 0) >= 500
                if not passing or (attempt := attempt + 1) == _OWNER_ATTEMPTS:
                    raise ApiError(500, f"{key} was created, but got no owner: {error}") from error
                await asyncio.sleep(attempt)

    def _owner_metadata(self, obj: Object) -> Object:
        namespace = self.target.namespace if self.resource.namespaced else ""
        return owner_metadata(obj["metadata"], namespace, self.session.key, self.session.uid)

    async def _follow_owned(self, answer: Answer) -> bool:
        """Follow the kind if the answer holds a dependent. Say if it was not followed before."""
        if b'"ownerReferences"' not in answer.body and OWNER_NAME.encode() not in answer.body:
            return False
        watches, resource = [self.session.watch], self.session.key
        namespaces = {
            key.namespace
            for obj in answer.objects()
            if resource in rules.possible_owners(watches, key := self._key(obj), obj)
        }
        return any([await self._follow(namespace, known=True) for namespace in namespaces])

    async def _follow(self, namespace: str, *, known: bool) -> bool:
        gvk, session = self.resource.gvk, self.session
        if not rules.follows(session.watch, session.key, Key(gvk, namespace, "")):
            return False
        if known:
            session.places.add((gvk, namespace))
        return await self.dependents.follow(gvk, namespace)

    async def _note_input(self, query: Mapping[str, str]) -> bool:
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

    def _note_written(self, method: str, answer: Answer) -> list[Version]:
        subresource, versions = self.target.subresource, []
        deleted = answer.document.get("details") or {}
        if method == "DELETE" and answer.document.get("kind") == "Status" and "uid" in deleted:
            key = Key(self.resource.gvk, self.target.namespace, self.target.name)
            self.session.writes.append(Write("deleted", key))
            return [Version(deleted["uid"], None)]
        for obj in answer.objects():
            key, version = self._key(obj), Version.of(obj)
            if method == "DELETE":
                self.session.writes.append(Write("deleted", key))
                # One that lingers is ended later by someone else, and the role may wait for that.
                versions.append(Version.of(obj, deleted=not objects.is_deleting(obj)))
            elif self.session.versions.get(key) != version.resource_version:
                created = answer.status == 201 and not subresource
                self.session.writes.append(
                    Write("created" if created else "updated", key, subresource)
                )
                versions.append(version)
            self._note_seen(obj)
        return versions

    def _note_seen(self, obj: Object) -> None:
        key, version = self._key(obj), obj["metadata"].get("resourceVersion", "")
        self.session.versions[key] = version
        # Only with a status subresource is the stale status in a write ignored.
        if self.resource.has_status and self.target.name and not self.target.subresource:
            bases = self.session.bases
            bases[key, version] = obj
            if len(bases) > _BASES_KEPT:
                del bases[next(iter(bases))]
        self._hide(obj)

    def _hide(self, obj: Object) -> None:
        if self.resource.gvk == SECRET:
            self.session.redact.hide_secret(obj)
        elif self.target.subresource == "token" and obj.get("kind") == "TokenRequest":
            self.session.redact.hide(objects.status(obj).get("token", ""))

    def _hide_request(self, body: bytes) -> None:
        # The refusal of a Secret may quote it.
        with suppress(yaml.YAMLError, RecursionError, ValueError):
            if isinstance(secret := json_object(body) or yaml.safe_load(body), dict):
                self._hide(secret)

    def _key(self, obj: Object) -> Key:
        return Key.of(self.resource.gvk, obj)
