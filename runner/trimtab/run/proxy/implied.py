"""The rights that the API server checks beyond a request's own, found for `--record-rights`.

A write is judged by the object before and after it, so its format and the sort of patch do not
matter. The looks that this takes are no part of the run, and leave no trace in its footprint.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from urllib.parse import quote

import aiohttp
from yarl import URL

from trimtab.kube.client import Client
from trimtab.kube.discovery import Discovery
from trimtab.kube.errors import ApiError
from trimtab.kube.route import Call
from trimtab.model.objects import GVK, Object
from trimtab.model.ownership import Owner, claims_on, references
from trimtab.model.rights import RBAC, Permission, Sort, Use, permissions_in, scope_of
from trimtab.run.messages import Order
from trimtab.run.proxy.client import RunClient
from trimtab.run.proxy.messages import json_object
from trimtab.run.proxy.target import Target
from trimtab.run.tasks import Tasks
from trimtab.run.uplink import Uplink

Need = tuple[Permission, Sort, str]
"""With the namespace in which it is needed."""

# Kubernetes' own roles open these to every account.
_OPEN_PATHS = ("api", "apis", "healthz", "livez", "openapi", "readyz", "version")
_STREAMS = ("attach", "exec", "portforward")
_ROLES = {"Role": "roles", "ClusterRole": "clusterroles"}


class RecordingClient(RunClient):
    def __init__(self, order: Order, uplink: Uplink, tasks: Tasks) -> None:
        super().__init__(order, uplink, tasks.requested)
        self._owner, self._tasks, self._kinds = order.owner, tasks, Discovery(self)
        self._roles_written: set[tuple[str, str]] = set()

    @asynccontextmanager
    async def exchange(self, call: Call) -> AsyncIterator[aiohttp.ClientResponse]:
        url, now = URL(call.target, encoded=True), time.time()
        target = Target.parse(url.path, url.query)
        self._imply([(each, Sort.TASK, "") for each in _of_any_request(call, url, target)], now)
        if not target or target.subresource or call.method not in ("POST", "PUT", "PATCH"):
            async with super().exchange(call) as response:
                yield response
            return
        before = await self._peek(url.raw_path) if target.name else None
        async with super().exchange(call) as response:
            if response.ok and "metadata" in (after := json_object(await response.read())):
                existed = response.status != 201 and call.method != "POST"
                self._imply(await self._of_owners(call, target, before, after, existed), now)
                if target.group == RBAC:
                    self._imply(await self._of_grants(target, after), now)
            yield response

    async def upgrade(self, call: Call) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        url = URL(call.target, encoded=True)
        if (target := Target.parse(url.path, url.query)) and target.subresource in _STREAMS:
            # From Kubernetes 1.35, a WebSocket's GET takes this too.
            permission = Permission("create", "", target.right("POST").resource)
            self._imply([(permission, Sort.TASK, target.namespace)], time.time())
        return await super().upgrade(call)

    def _imply(self, needs: list[Need], now: float) -> None:
        for permission, sort, namespace in needs:
            scope = scope_of(namespace, self._owner.key.namespace)
            self._tasks.implied(Use(permission, sort, "", scope, namespace), now)

    async def _peek(self, path: str) -> Object | None:
        """Return None if there is nothing, and an empty object if we may not look."""
        call = Call("GET", path, headers={"Accept": "application/json"})
        async with Client.exchange(self, call) as response:
            found = json_object(await response.read()) if response.ok else {}
            return None if response.status == 404 else found

    async def _of_owners(
        self, call: Call, target: Target, before: Object | None, after: Object, existed: bool
    ) -> list[Need]:
        """What OwnerReferencesPermissionEnforcement asks for. OpenShift has it on."""
        had = references(before) if before and existed else []
        if had == references(after) or (existed and not before and not _names_owners(call)):
            return []
        needed = [Permission("delete", target.group, target.plural)] * existed
        needed += await to_block(self._kinds, after, had)
        return [(each, Sort.TASK, target.namespace) for each in needed]

    async def _of_grants(self, target: Target, written: Object) -> list[Need]:
        """Nobody may grant what they do not hold, short of the verbs `escalate` and `bind`."""
        namespace, role = target.namespace, written
        if reference := written.get("roleRef"):
            plural, name = _ROLES.get(reference["kind"], ""), reference["name"]
            home = namespace if plural == "roles" else ""
            place = f"namespaces/{quote(home, safe='')}/" if home else ""
            found = await self._peek(f"/apis/{RBAC}/v1/{place}{plural}/{quote(name, safe='')}")
            if not (found and ((home, name) in self._roles_written or _is_of(self._owner, found))):
                fixed = self._if_fixed(name) if found is None else name
                return [(Permission("bind", RBAC, plural, fixed), Sort.TASK, namespace)]
            role = found
        else:
            self._roles_written.add((namespace, written["metadata"].get("name", "")))
        if role.get("aggregationRule"):  # its rules are others' to choose
            verb, name = ("bind", self._if_fixed(name)) if reference else ("escalate", "")
            return [(Permission(verb, RBAC, "clusterroles", name), Sort.TASK, namespace)]
        granted = (each for rule in role.get("rules") or () for each in permissions_in(rule))
        return [(each, Sort.GRANT, "" if each.url else namespace) for each in granted]

    def _if_fixed(self, name: str) -> str:
        """A role that is made for a resource, and named after it, has another name for the next."""
        return "" if any(part and part in name for part in self._owner.key[1:]) else name


async def to_block(discovery: Discovery, obj: Object, had: list[Object]) -> list[Permission]:
    """Return what it takes to set `blockOwnerDeletion` on those references that newly have it."""
    blocking, needed = {each["uid"] for each in had if each.get("blockOwnerDeletion")}, []
    for each in references(obj):
        if each.get("blockOwnerDeletion") and each.get("uid") not in blocking:
            gvk = GVK.parse(str(each.get("apiVersion")), str(each.get("kind")))
            with suppress(ApiError):
                plural = (await discovery.by_kind(gvk)).plural
                needed.append(Permission("update", gvk.group, f"{plural}/finalizers"))
    return needed


def _of_any_request(call: Call, url: URL, target: Target | None) -> Iterator[Permission]:
    if not target and url.path.strip("/").partition("/")[0] not in _OPEN_PATHS:
        yield Permission(call.method.lower(), url=url.path)
    if user := call.headers.get("Impersonate-User"):
        is_account = user.startswith("system:serviceaccount:")
        yield Permission("impersonate", "", "serviceaccounts" if is_account else "users")
    if "Impersonate-Group" in call.headers:
        yield Permission("impersonate", "", "groups")


def _names_owners(call: Call) -> bool:
    return b"ownerReferences" in (call.body or b"")


def _is_of(owner: Owner, obj: Object) -> bool:
    return any(claim.group_kind in owner.kinds for claim in claims_on(obj))
