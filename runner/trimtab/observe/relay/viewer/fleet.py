"""From what the user typed to many resources. This works with no operator running, too."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import quote

from trimtab.controller.watch.stream import list_pages
from trimtab.errors import TrimtabError
from trimtab.kube.client import Client
from trimtab.kube.discovery import Discovery, Resource
from trimtab.kube.errors import ApiError
from trimtab.model import objects, steering
from trimtab.model.finalizer_mark import marks_on
from trimtab.model.objects import GVK, Key, Object
from trimtab.observe.relay.roster import Replica
from trimtab.observe.relay.viewer import locate

Item = TypeVar("Item")
Result = TypeVar("Result")

_AT_ONCE = 8
_FEW = 20


@dataclass(frozen=True)
class Scope:
    named: Sequence[tuple[str, str]]
    """Kinds and names. With none, all that `kind` and `selector` leave."""
    kind: str
    selector: str
    namespace: str
    """Empty for all of them."""
    home: str
    """The operator's namespace, if the user has named it."""


@dataclass(eq=False)
class Member:
    resource: Resource
    obj: Object
    """Its metadata and status."""
    gone: bool = False

    def __post_init__(self) -> None:
        self.key = Key.of(self.resource.gvk, self.obj)
        self.uid = objects.uid(self.obj)
        self.path = self.resource.path_of(self.key)
        self.update(self.obj)

    def update(self, obj: Object | None) -> None:
        if obj and objects.uid(obj) == self.uid:
            metadata = {k: v for k, v in obj["metadata"].items() if k != "managedFields"}
            self.obj = {"metadata": metadata, "status": objects.status(obj)}
        else:
            self.gone = True


class Fleet:
    def __init__(self, client: Client, scope: Scope) -> None:
        self.client, self.scope = client, scope
        self.members: list[Member] = []
        self.replicas: list[Replica] = []
        self.hint = ""
        """What to say where no operator was found."""
        self._homes: set[str] = set()
        self._discovery = Discovery(client)

    async def gather(self) -> None:
        scope = self.scope
        await self._find_replicas()
        if scope.named:
            kinds = {kind: await self._resolve(kind) for kind in dict(scope.named)}
            for kind, name in scope.named:
                resource = kinds[kind]
                obj = await self.client.get(resource.path(scope.namespace, name))
                self.members.append(Member(resource, obj))
        else:
            for resource in [await self._resolve(scope.kind)] if scope.kind else await self._all():
                self.members += await self._list(resource)
        self.members = list({member.uid: member for member in self.members}.values())
        if not (scope.named or scope.kind):
            self.members = [
                each
                for each in self.members
                if self.is_watched(each) or steering.is_paused(each.obj)
            ]

    def watchers(self, member: Member) -> list[Replica]:
        """One that has left the selector is still finalized by the operator that has marked it."""
        labels, obj = objects.labels(member.obj), member.obj
        is_due = objects.is_deleting(obj) and bool(marks_on(obj))
        return [
            each
            for each in self.replicas
            if each.watches(member.key) and (is_due or each.selects(member.key.gvk, labels))
        ]

    def is_watched(self, member: Member) -> bool:
        return bool(self.watchers(member))

    def is_left_out(self, member: Member) -> bool:
        """Say whether its kind has an operator, whose namespaces or selector leave it out."""
        has_operator = any(member.key.gvk in each.kinds for each in self.replicas)
        return has_operator and not self.is_watched(member)

    async def refresh_replicas(self) -> None:
        found = [await locate.replicas_in(self.client, home) for home in sorted(self._homes)]
        self.replicas = [each for replicas in found for each, _ in replicas]

    async def refresh(self, members: Sequence[Member]) -> None:
        left = {member.uid: member for member in members}
        if len(left) > _FEW and not self.scope.named:
            for resource in {member.resource for member in members}:
                for found in await self._list(resource):
                    if member := left.pop(found.uid, None):
                        member.update(found.obj)

        async def read(member: Member) -> None:
            member.update(await self.client.find(member.path))

        await for_each(left.values(), read)

    async def _find_replicas(self) -> None:
        client, scope = self.client, self.scope
        kind = scope.named[0][0] if scope.named else scope.kind
        try:
            found, self.hint = await locate.search(client, kind, scope.namespace, scope.home)
        except ApiError as error:
            if error.status != 403:
                raise
            found, self.hint = [], str(error)
        self.replicas, self._homes = [each for each, _ in found], {home for _, home in found}

    async def _all(self) -> list[Resource]:
        if not self.replicas:
            raise TrimtabError(f"Found no running operator, so name a kind. {self.hint}")
        served = []
        for gvk in sorted(_one_each(self._watched())):
            try:
                served.append(await self._discovery.by_kind(gvk))
            except ApiError as error:
                if error.status != 404:  # an operator may be waiting for a CRD
                    raise
        return served

    async def _resolve(self, typed: str) -> Resource:
        kinds = _one_each(await locate.kinds_called(self.client, typed, self._watched()))
        kinds = kinds or _one_each(await _served_as(self.client, typed))
        if not kinds:
            raise TrimtabError(f'The cluster has no kind "{typed}".')
        return await self._discovery.by_kind(locate.only(kinds, typed))

    def _watched(self) -> list[GVK]:
        """During an upgrade, replicas may watch different versions. Those at work come first."""
        replicas = sorted(self.replicas, key=lambda each: not each.shards)
        return list(dict.fromkeys(gvk for each in replicas for gvk in each.kinds))

    async def _list(self, resource: Resource) -> list[Member]:
        query = {"labelSelector": self.scope.selector} if self.scope.selector else {}
        pages = list_pages(self.client, resource.path(self.scope.namespace), query)
        return [Member(resource, obj) async for page in pages for obj in page["items"]]


async def for_each(
    items: Iterable[Item], work: Callable[[Item], Awaitable[Result]]
) -> list[Result]:
    limit = asyncio.Semaphore(_AT_ONCE)

    async def one(item: Item) -> Result:
        async with limit:
            return await work(item)

    tasks = [asyncio.create_task(one(item)) for item in items]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()


def _one_each(kinds: Sequence[GVK]) -> list[GVK]:
    """Keep the first version of each kind: the others show the same objects."""
    return list({gvk.group_kind: gvk for gvk in reversed(kinds)}.values())


async def _served_as(client: Client, typed: str) -> list[GVK]:
    """Look through the whole cluster, as kubectl does. A group's preferred version comes first."""
    word, _, qualifier = typed.lower().partition(".")
    groups = (await client.get("/apis")).get("groups") or ()
    versions = ["v1", *(each["groupVersion"] for group in groups for each in group["versions"])]

    async def look(api_version: str) -> list[GVK]:
        group = GVK.parse(api_version, "")
        if locate.fits(group, qualifier):
            with suppress(ApiError):  # an extension's server may be down
                listing = await client.get(
                    quote(f"/{'apis' if group.group else 'api'}/{api_version}")
                )
                entries = listing.get("resources") or ()
                return [
                    group._replace(kind=e["kind"]) for e in entries if word in locate.names_in(e)
                ]
        return []

    return [gvk for found in await for_each(versions, look) for gvk in found]
