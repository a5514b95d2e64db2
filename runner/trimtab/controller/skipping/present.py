"""How a run's inputs stand now. Of objects it asks for metadata alone.

Each method takes `since`, the earliest moment at which a look may have begun to be good enough.
"""

import asyncio
from collections.abc import Iterable, Sequence
from functools import partial

from trimtab.controller.skipping.census import Census
from trimtab.controller.skipping.shared import SharedLooks
from trimtab.controller.watch.stream import list_pages
from trimtab.kube.client import Client
from trimtab.kube.discovery import Discovery, Resource
from trimtab.kube.errors import ApiError
from trimtab.kube.schemas import Schemas
from trimtab.model import answers
from trimtab.model.cause import Version
from trimtab.model.footprint import ABSENT, UNANSWERED, Read, Right
from trimtab.model.objects import GVK
from trimtab.system.trees import Tree, Trees

_METADATA = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1,application/json"
_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


class Present:
    def __init__(self, client: Client, discovery: Discovery, namespaces: Sequence[str]) -> None:
        self._client, self._discovery, self._namespaces = client, discovery, namespaces
        self._schemas, self._trees, self._looks = Schemas(client), Trees(), SharedLooks()
        self.close = self._looks.close

    async def files(self, paths: Sequence[str], since: float) -> Tree:
        def look() -> Tree:
            trees = [self._trees.look_at(path) for path in paths]
            touched = max((each.touched for each in trees), default=0)
            return Tree(answers.digest([each.digest for each in trees]), touched)

        return await self._looks.at(("files", *paths), since, partial(asyncio.to_thread, look))

    async def discovery(self, path: str, kind: GVK, since: float) -> str:
        async def look() -> str:
            if path == answers.SCHEMA:
                return answers.of_shape(await self._schemas.shape(kind))
            return answers.of_discovery(await self._client.find(path))

        return await self._looks.at((path, path == answers.SCHEMA and kind), since, look)

    async def answer(self, read: Read, own_uid: str, since: float, *, in_bulk: bool) -> str:
        """`in_bulk` says that so many checks wait that one list is cheaper than their requests."""
        resource = await self._discovery.by_kind(read.gvk)
        if not read.field_selector:
            scope = "" if "" in self._namespaces else read.namespace
            for namespace in dict.fromkeys([scope, read.namespace]):
                thing = "census", read.gvk, namespace
                is_due = self._looks.has(thing, since) or (in_bulk and namespace == scope)
                look = partial(self._count, resource, namespace)
                if is_due and (census := await self._looks.at(thing, since, look)):
                    return census.answer(read, own_uid)
        if read.is_list:
            return await self._list(resource, read, own_uid)
        return await self._looks.at(read, since, partial(self._get, resource, read))

    async def allows(self, right: Right, reads: Iterable[Read], since: float) -> bool:
        """A right may be granted across the cluster, in its namespace, or for certain names."""

        async def ask(namespace: str, name: str = "") -> bool:
            asked = right._replace(namespace=namespace)
            return await self._looks.at((asked, name), since, partial(self._review, asked, name))

        if await ask("") or await ask(right.namespace):
            return True
        names = [
            read.name
            for read in reads
            if (read.gvk.group, read.namespace) == (right.group, right.namespace)
            and (await self._discovery.by_kind(read.gvk)).plural == right.resource.partition("/")[0]
        ]
        return bool(names) and all([await ask(right.namespace, name) for name in names])

    async def _count(self, resource: Resource, namespace: str) -> Census | None:
        """Give None if the account may only read such objects one by one."""
        census, path = Census(), resource.path(namespace)
        try:
            async for page in list_pages(self._client, path, {}, _METADATA.format("List")):
                census.add(page["items"])
        except ApiError as error:
            if error.status != 403:
                raise
            return None
        return census

    async def _list(self, resource: Resource, read: Read, own_uid: str) -> str:
        query = {"labelSelector": str(read.selector), "fieldSelector": read.field_selector}
        answer, path = "0", resource.path(read.namespace)
        async for page in list_pages(self._client, path, query, _METADATA.format("List")):
            answer = answers.of_list(map(Version.of, page["items"]), answer, but=own_uid)
        return answer

    async def _get(self, resource: Resource, read: Read) -> str:
        path = resource.path(read.namespace, read.name)
        try:
            obj = await self._client.request("GET", path, accept=_METADATA.format(""))
        except ApiError as error:
            if error.status != 404 or f'"{read.name}"' not in str(error):  # the kind itself is gone
                raise
            return ABSENT
        return Version.of(obj).resource_version or UNANSWERED

    async def _review(self, right: Right, name: str) -> bool:
        resource, _, subresource = right.resource.partition("/")
        asked = right._asdict() | {"resource": resource, "subresource": subresource, "name": name}
        review = await self._client.request(
            "POST", _REVIEWS, {"spec": {"resourceAttributes": asked}}
        )
        return bool(review["status"].get("allowed"))
