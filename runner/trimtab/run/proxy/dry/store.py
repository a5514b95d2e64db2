"""The cluster as a plan's run sees it: the overlay, and beneath it the API server."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.objects import dig
from trimtab.kube.discovery import Resource
from trimtab.model.objects import GVK, Object, generation, uid
from trimtab.run.proxy.dry import definitions
from trimtab.run.proxy.dry.overlay import Overlay
from trimtab.run.proxy.dry.request import Address, Request, UnplannableError
from trimtab.run.proxy.dry.schema import Schema
from trimtab.run.proxy.dry.server import BUILT_IN, Server
from trimtab.run.proxy.dry.settling import replica_set_of, settled

_REPLICA_SETS = Resource(GVK("apps", "v1", "ReplicaSet"), "replicasets", True, True, True)


@dataclass(frozen=True)
class Found:
    live: Object | None
    current: Object | None

    @property
    def is_untouched(self) -> bool:
        return self.live is self.current


@dataclass
class Store:
    server: Server
    home: str
    """A namespace that exists, to stand in for those that do not yet."""
    overlay: Overlay = field(default_factory=Overlay)
    doubts: dict[str, None] = field(default_factory=dict)
    """What makes the plan incomplete."""
    notes: dict[str, None] = field(default_factory=dict)

    async def look(self, request: Request) -> Found:
        if entry := self.overlay.entries.get(request.address):
            live, current = entry.live, entry.current
            if current and entry.resource.gvk != request.resource.gvk:
                raise UnplannableError(
                    f"{request} was written as {entry.resource.gvk.api_version}, and only the "
                    f"server could show it as {request.resource.gvk.api_version}"
                )
        else:
            live = current = await self.server.find(request)
        return Found(live, current if current and self.overlay.shows(current) else None)

    def keep(self, request: Request, found: Found, result: Object, unchecked: str = "") -> Object:
        """Store what a write made of an object, and return it as the write's answer."""
        if result == found.current or "dryRun" in request.query:
            return result
        result = with_metadata(result, resourceVersion=self.overlay.next_version())
        moves = not found.current or _intent(found.current) != _intent(result)
        future = settled(request.resource.gvk.group_kind, result, now()) if moves else None
        address = request.address._replace(name=result["metadata"]["name"])
        entry = self.overlay.put(address, request.resource, found.live, future or result)
        entry.is_assumed_ready |= future is not None
        entry.unchecked = unchecked or entry.unchecked
        if future and request.resource.gvk.group_kind == "Deployment.apps":
            self._roll_out(address, found.live, future)
        return result

    def _roll_out(self, address: Address, live: Object | None, deployment: Object) -> None:
        if dig(live, "spec", "template") != dig(deployment, "spec", "template"):
            replicas = replica_set_of(deployment, deployment["metadata"]["resourceVersion"], now())
            address = address._replace(plural="replicasets", name=replicas["metadata"]["name"])
            ready = settled("ReplicaSet.apps", replicas, now())
            self.overlay.put(address, _REPLICA_SETS, None, ready).is_derived = True

    def remove(self, request: Request, found: Found) -> None:
        self.overlay.next_version()
        self.overlay.put(request.address, request.resource, found.live, None)

    async def schema(self, request: Request) -> Schema | None:
        gvk = request.resource.gvk
        if (crd := self.overlay.definition(request.resource)) and crd.current:
            return Schema.custom(definitions.schema_of(crd.current, gvk.version))
        return Schema.published(gvk, await self.server.openapi(gvk))

    async def takes_strategic_patches(self, request: Request) -> bool:
        gvk = request.resource.gvk
        if self.overlay.definition(request.resource):
            return False
        return gvk.group in BUILT_IN or not await self.server.honours_dry_runs(gvk)


def _intent(obj: Object) -> tuple[object, ...]:
    return uid(obj), generation(obj), obj.get("spec")


def with_metadata(obj: Object, **fields: object) -> Object:
    """A field that is None is left out."""
    metadata = {k: v for k, v in (obj["metadata"] | fields).items() if v is not None}
    return obj | {"metadata": metadata}


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
