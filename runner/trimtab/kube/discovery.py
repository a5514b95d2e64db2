"""Maps kinds to the URLs that serve them, and back."""

from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import quote

from trimtab.kube.client import Client
from trimtab.kube.errors import ApiError
from trimtab.model.objects import GVK, Key, Object


@dataclass(frozen=True)
class Resource:
    gvk: GVK
    plural: str
    namespaced: bool
    watchable: bool
    """False for kinds that store nothing, such as TokenReview."""
    has_status: bool

    def path(self, namespace: str = "", name: str = "") -> str:
        parts = ["namespaces", namespace] if self.namespaced and namespace else []
        parts += filter(None, [self.plural, name])
        root = _root(self.gvk.group, self.gvk.version)
        return "/".join([root, *(quote(part, safe="") for part in parts)])

    def path_of(self, key: Key) -> str:
        return self.path(key.namespace, key.name)


Served = dict[tuple[str, str], list[Resource]]
"""By group and version."""


class Discovery:
    def __init__(self, client: Client) -> None:
        self._client = client
        self.known: Served = {}

    async def by_kind(self, gvk: GVK) -> Resource:
        if found := await self._find(gvk.group, gvk.version, lambda each: each.gvk == gvk):
            return found
        raise ApiError(404, f"the cluster does not serve {gvk}. Install its CRD")

    async def by_plural(self, group: str, version: str, plural: str) -> Resource | None:
        return await self._find(group, version, lambda each: each.plural == plural)

    def forget(self, gvk: GVK) -> None:
        """Drop what is known of a kind that answered 404: it may come back in another shape."""
        self.known.pop((gvk.group, gvk.version), None)

    async def _find(
        self, group: str, version: str, wanted: Callable[[Resource], bool]
    ) -> Resource | None:
        if found := next(filter(wanted, self.known.get((group, version), ())), None):
            return found
        if not (listing := await self._client.find(_root(group, version))):
            return None
        self.known[group, version] = _resources(group, version, listing.get("resources") or [])
        return next(filter(wanted, self.known[group, version]), None)


def _root(group: str, version: str) -> str:
    return quote(f"/apis/{group}/{version}" if group else f"/api/{version}")


def _resources(group: str, version: str, entries: list[Object]) -> list[Resource]:
    names = {entry["name"] for entry in entries}
    return [
        Resource(
            GVK(group, version, entry["kind"]),
            entry["name"],
            entry["namespaced"],
            watchable={"get", "list", "watch"} <= set(entry.get("verbs") or ()),
            has_status=f"{entry['name']}/status" in names,
        )
        for entry in entries
        if "/" not in entry["name"]
    ]
