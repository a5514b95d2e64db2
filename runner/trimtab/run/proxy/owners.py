"""Sends a run's writes so that each object has the owners that `model.ownership` calls for.

A first owner always travels in the request that creates the object. OpenShift lets only those who
may delete an object change its owners later, and a second request may never come.
"""

import tempfile
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

import structlog
from yarl import URL

from trimtab.kube.client import FIELD_MANAGER, Client
from trimtab.kube.discovery import Discovery, Resource
from trimtab.kube.errors import ApiError
from trimtab.kube.route import Call
from trimtab.kube.updates import Amendment, amend
from trimtab.model import objects
from trimtab.model.objects import Key, Object
from trimtab.model.ownership import holds_data, references, renounces_owners
from trimtab.run.proxy import field_managers
from trimtab.run.proxy.body import Body
from trimtab.run.proxy.messages import Answer
from trimtab.run.proxy.session import Session
from trimtab.system.turns import turn_at

log = structlog.get_logger(logger_name="proxy")

Send = Callable[[Call], Awaitable[Answer]]

_ATTEMPTS = 10
_TURN_PATIENCE = 10
# The server ignores a version when it creates an object, and no stored object has this one.
_ONLY_IF_ABSENT = {"resourceVersion": "1"}


@dataclass(frozen=True)
class Owners:
    client: Client
    discovery: Discovery
    session: Session
    resource: Resource

    async def create(self, key: Key, call: Call, body: Body, send: Send) -> Answer:
        # ansible-operator takes JSON alone, and only where it gives data an owner may we.
        collectable = not holds_data(key.gvk, body.content) or (
            "json" in call.headers.get("Content-Type", "") and await self._resource_stays(key)
        )
        additions = self.session.owner.for_new(key, body.content, collectable=collectable)
        return await send(_with(call, body, additions))

    async def create_or_update(self, key: Key, call: Call, body: Body, send: Send) -> Answer:
        """A replace or a server-side apply. What it needs depends on what is there."""
        for _ in range(_ATTEMPTS):
            live, readable = await self.look_up(key)
            if not live:
                attempt, guess = self._creating(key, call, body)
            elif call.method == "PUT":
                attempt, guess = self._replacing(key, call, body, live)
            else:
                await self.end_interim(key, call, body, live)
                guess = _unless_given(body, {"uid": objects.uid(live)})
                attempt = _with(call, body, guess)
            answer = await send(attempt)
            if not (guess and _has_changed_meanwhile(answer)):
                return answer
            if not readable:
                return await send(call)
        return answer

    async def look_up(self, key: Key) -> tuple[Object | None, bool]:
        """Return the object, and whether the runner may read it at all."""
        try:
            return await self.client.find(self.resource.path_of(key)), True
        except ApiError as error:
            if error.status != 403:
                raise
            return None, False

    async def end_interim(self, key: Key, call: Call, body: Body, live: Object) -> Object:
        def split(latest: Object) -> Object | None:
            named = {each.get("uid") for each in references(body.content)}
            added = {each["uid"] for each in self.session.owner.ours_on(latest)} - named
            return field_managers.split(latest, _manager(call), FIELD_MANAGER, added)

        return await self._amend(key, live, split)

    async def share(self, key: Key, live: Object) -> Object:
        """Make the resource a further owner of an object that it keeps, and return the object."""
        owner = self.session.owner

        def add(latest: Object) -> Object | None:
            if key in self.session.owners_as_written or not owner.may_share(key, latest):
                return None
            return {"metadata": {"ownerReferences": [*references(latest), owner.reference]}}

        harm = f"A {key.gvk.kind} that several resources keep will be deleted with the first"
        return await self._change_owners(key, live, add, harm)

    async def release(self, key: Key, live: Object) -> Object:
        """An apply that says "no owners" removes only its own manager's. Ours must go too."""

        def remove(latest: Object) -> Object | None:
            ours = self.session.owner.ours_on(latest)
            others = [each for each in references(latest) if each not in ours]
            watched = objects.annotations(latest) | self.session.owner.annotations
            return (
                {"metadata": {"ownerReferences": others, "annotations": watched}} if ours else None
            )

        harm = f"A {key.gvk.kind} that a role applies with no owners will still be collected"
        return await self._change_owners(key, live, remove, harm)

    async def _change_owners(self, key: Key, live: Object, change: Amendment, harm: str) -> Object:
        """The role's own write has gone through, and must not be reported as refused."""
        if not change(live):
            return live
        try:
            # Runs that share an object would otherwise use up each other's attempts.
            async with turn_at(tempfile.gettempdir(), _TURN_PATIENCE):
                return await self._amend(key, live, change)
        except ApiError as error:
            if error.status not in (400, 403, 422):
                raise
            remedy = f"the runner must be allowed to patch and delete {self.resource.plural}"
            log.warning(f"{harm}. To change its owners, {remedy}", error=str(error), once=True)
            return live

    def _creating(self, key: Key, call: Call, body: Body) -> tuple[Call, Object]:
        collectable = not (holds_data(key.gvk, body.content) or renounces_owners(body.content))
        if not (
            additions := self.session.owner.for_new(key, body.content, collectable=collectable)
        ):
            return call, {}
        if call.method == "PATCH" and (manager := _manager(call)):
            target = URL(call.target, encoded=True)
            renamed = target.update_query(fieldManager=field_managers.interim(manager))
            call = replace(call, target=renamed.raw_path_qs)
        guess = _unless_given(body, _ONLY_IF_ABSENT)
        return _with(call, body, additions | guess), guess

    def _replacing(self, key: Key, call: Call, body: Body, live: Object) -> tuple[Call, Object]:
        if not (additions := self.session.owner.for_replacement(key, body.content, live)):
            return call, {}
        guess = _unless_given(body, {"resourceVersion": live["metadata"]["resourceVersion"]})
        return _with(call, body, additions | guess), guess

    async def _resource_stays(self, key: Key) -> bool:
        owner = self.session.owner
        if not owner.can_reference(key):
            return False
        kind = await self.discovery.by_kind(owner.key.gvk)
        latest = await self.client.find(kind.path_of(owner.key))
        return bool(latest and objects.uid(latest) == owner.uid and not objects.is_deleting(latest))

    async def _amend(self, key: Key, live: Object, amendment: Amendment) -> Object:
        path, fence = self.resource.path_of(key), self.session.fence
        return await amend(self.client, path, live, amendment, fence=fence) or live


def _with(call: Call, body: Body, additions: Object) -> Call:
    return replace(call, body=body.extended(additions)) if additions else call


def _unless_given(body: Body, precondition: Object) -> Object:
    """A precondition of the role's own is enough, and its 409 is the role's to get."""
    return {} if any(map(body.metadata.get, ("uid", "resourceVersion"))) else precondition


def _manager(call: Call) -> str:
    return URL(call.target, encoded=True).query.get("fieldManager", "")


def _has_changed_meanwhile(answer: Answer) -> bool:
    causes = (answer.document.get("details") or {}).get("causes") if not answer.ok else None
    if answer.status == 422:
        return any(cause.get("field") == "metadata.uid" for cause in causes or ())
    return answer.status == 409 and not causes  # with causes, it is managers that conflict
