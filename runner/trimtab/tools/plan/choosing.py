"""Finds the resources to plan: those that the operator would play."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

from trimtab.config.watch import Watch
from trimtab.controller.watch.stream import list_pages
from trimtab.errors import TrimtabError
from trimtab.kube.client import Client
from trimtab.kube.discovery import Discovery
from trimtab.kube.errors import ApiError
from trimtab.model.objects import Key, Object


@dataclass(frozen=True)
class Chooser:
    client: Client
    discovery: Discovery
    watched: Sequence[str]
    """The operator's namespaces. The empty name stands for all."""

    async def named(self, watch: Watch, namespace: str, name: str) -> Key:
        resource = await self.discovery.by_kind(watch.gvk)
        key = Key(watch.gvk, namespace if resource.namespaced else "", name)
        self._check_watched(key.namespace)
        obj = await self.client.get(resource.path_of(key))
        if not (watch.selects(obj) or watch.has_work_for(obj)):
            raise TrimtabError(
                f"The operator leaves {key} alone: its watch selects {watch.selector}."
            )
        return key

    async def every(self, watch: Watch, namespace: str, selector: str) -> list[Key]:
        resource = await self.discovery.by_kind(watch.gvk)
        if resource.namespaced:
            self._check_watched(namespace)
        places = ([namespace] if namespace else self.watched) if resource.namespaced else [""]
        selectors = ",".join(filter(None, [str(watch.selector), selector]))
        return [
            Key.of(watch.gvk, obj)
            for place in places
            async for obj in self._listed(resource.path(place), selectors)
        ]

    def _check_watched(self, namespace: str) -> None:
        if namespace and not {"", namespace} & set(self.watched):
            raise TrimtabError(f'WATCH_NAMESPACE leaves out the namespace "{namespace}".')

    async def _listed(self, path: str, selector: str) -> AsyncIterator[Object]:
        try:
            async for page in list_pages(self.client, path, {"labelSelector": selector}):
                for obj in page["items"]:
                    yield obj
        except ApiError as error:
            if error.status == 403 and "at the cluster scope" in str(error):
                raise TrimtabError(f"{error}. Choose a namespace with -n.") from None
            raise
