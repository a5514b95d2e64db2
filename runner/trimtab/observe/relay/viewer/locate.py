"""From what the user typed to a resource and the replicas that watch it."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import quote

from trimtab.errors import TrimtabError
from trimtab.kube.client import Client
from trimtab.kube.discovery import Discovery
from trimtab.kube.errors import ApiError
from trimtab.model.objects import GVK, Key, Object
from trimtab.observe.relay import roster
from trimtab.observe.relay.roster import Replica

_LISTS_AT_ONCE = 16


@dataclass(frozen=True)
class Target:
    client: Client
    key: Key
    path: str
    homes: tuple[str, ...]
    """The namespaces of its replicas' Leases."""

    async def read(self) -> Object | None:
        return await self.client.find(self.path)

    async def replicas(self) -> list[Replica]:
        found = [await replicas_in(self.client, home) for home in self.homes]
        return [each for replicas in found for each, _ in replicas if each.watches(self.key)]


async def locate(client: Client, kind: str, name: str, namespace: str, home: str) -> Target:
    """`home` is the operator's namespace, if the user has named it."""
    found, hint = await search(client, kind, namespace, home)
    kinds = await kinds_called(client, kind, _kinds_of(found))
    if not kinds:
        served = ", ".join(sorted({gvk.group_kind for each, _ in found for gvk in each.kinds}))
        others = f" Those that were found watch {served}." if served else ""
        raise TrimtabError(f'Found no running operator that watches "{kind}".{others} {hint}')
    resource = await Discovery(client).by_kind(only(kinds, kind))
    key = Key(resource.gvk, namespace if resource.namespaced else "", name)
    await client.get(resource.path_of(key))  # the server's own words for NotFound and Forbidden
    homes = tuple({place for each, place in found if each.watches(key)})
    if not homes:
        raise TrimtabError(f'No operator of {key.gvk.kind} watches the namespace "{namespace}".')
    return Target(client, key, resource.path_of(key), homes)


async def search(
    client: Client, kind: str, namespace: str, home: str
) -> tuple[list[tuple[Replica, str]], str]:
    """Look as far as the user's rights go. Also return what to say if that is not far enough."""
    try:
        return await replicas_in(client, home), "Is it up, and is its relay on?"
    except ApiError as error:
        if home or error.status != 403:
            raise
    near = {namespace, client.credentials.access.namespace or "default"} - {""}
    found = await _replicas_where_allowed(client, near)
    if not await kinds_called(client, kind, _kinds_of(found)):
        with suppress(ApiError):
            listing = await client.get("/api/v1/namespaces")
            others = {each["metadata"]["name"] for each in listing["items"]} - near
            found += await _replicas_where_allowed(client, others)
    return found, (
        "You may not list Leases in all namespaces. Name the operator's with "
        "--operator-namespace; you need the right to list Leases there."
    )


async def replicas_in(client: Client, namespace: str) -> list[tuple[Replica, str]]:
    # Operators in two namespaces are two operators, whatever they call themselves.
    return [
        (each.model_copy(update={"operator": f"{home}/{each.operator}"}), home)
        for each, metadata in (await roster.read(client, namespace)).live
        if (home := metadata["namespace"])
    ]


async def _replicas_where_allowed(
    client: Client, namespaces: Iterable[str]
) -> list[tuple[Replica, str]]:
    limit, found = asyncio.Semaphore(_LISTS_AT_ONCE), []

    async def look(namespace: str) -> None:
        async with limit:
            with suppress(ApiError):
                found.extend(await replicas_in(client, namespace))

    await asyncio.gather(*map(look, namespaces))
    return found


def _kinds_of(found: list[tuple[Replica, str]]) -> list[GVK]:
    return sorted({gvk for each, _ in found for gvk in each.kinds})


async def kinds_called(client: Client, typed: str, among: Iterable[GVK]) -> list[GVK]:
    word, _, qualifier = typed.lower().partition(".")
    kinds = [gvk for gvk in among if word and fits(gvk, qualifier)]
    names = await asyncio.gather(*(_names_of(client, gvk) for gvk in kinds))
    return [gvk for gvk, known in zip(kinds, names, strict=True) if word in known]


def only(kinds: list[GVK], typed: str) -> GVK:
    if len(kinds) > 1:
        choices = " or ".join(f"{k.kind.lower()}.{k.version}.{k.group}" for k in kinds)
        raise TrimtabError(f'"{typed}" is ambiguous. Write {choices}.')
    return kinds[0]


def fits(gvk: GVK, qualifier: str) -> bool:
    """`qualifier` is what follows the first dot: the start of a group, or a version and a group."""
    in_full = f"{gvk.version}.{gvk.group}".rstrip(".")
    return f"{gvk.group}.".startswith(f"{qualifier}.") or qualifier in ("", in_full)


def names_in(entry: Object) -> set[str]:
    """Return what kubectl takes for an entry of discovery."""
    names = [entry["name"], entry.get("singularName"), *entry.get("shortNames", ())]
    return set() if "/" in entry["name"] else {entry["kind"].lower(), *filter(None, names)}


async def _names_of(client: Client, gvk: GVK) -> set[str]:
    with suppress(ApiError):
        listing = await client.get(quote(f"/{'apis' if gvk.group else 'api'}/{gvk.api_version}"))
        entries = [each for each in listing.get("resources") or () if each["kind"] == gvk.kind]
        return {name for entry in entries for name in names_in(entry)}
    return set()
