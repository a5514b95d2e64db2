"""Changes an object that others change too, without losing their writes or ours."""

import asyncio
import random
from collections.abc import Callable

from trimtab.kube.client import Client
from trimtab.kube.errors import ApiError
from trimtab.kube.route import Fence
from trimtab.model.objects import Object, is_too_deep, uid

Amendment = Callable[[Object], Object | None]
"""Given the live object, returns the `metadata` or `status` keys to replace, or None."""

_ATTEMPTS = 10


async def amend(
    client: Client,
    path: str,
    latest: Object,
    amendment: Amendment,
    *,
    subresource: str = "",
    fence: Fence | None = None,
) -> Object | None:
    """Return the object as it now is, or None if the one with `latest`'s UID is gone."""
    attempt = 0
    while change := amendment(latest):
        try:
            target = f"{path}/{subresource}" if subresource else path
            return await _write(client, target, latest, change, fence)
        except ApiError as error:
            attempt += 1
            if error.status not in (404, 409) or attempt == _ATTEMPTS:
                raise
            await asyncio.sleep(random.random() * 0.02 * (attempt - 1))
            current = await client.find(path)
            if not current or uid(current) != uid(latest):
                return None
            if error.status == 404:
                raise
            latest = current
    return latest


async def _write(
    client: Client, path: str, latest: Object, change: Object, fence: Fence | None
) -> Object:
    precondition = {key: latest["metadata"][key] for key in ("uid", "resourceVersion")}
    patch = {**change, "metadata": {**change.get("metadata", {}), **precondition}}
    try:
        return await client.request("PATCH", path, patch, fence=fence)
    except ApiError as error:
        # ansible-operator needs only `update`, so an existing role may not grant `patch`.
        # An object that is too deep was cut short when it was read, and must not be sent back.
        if error.status != 403 or is_too_deep(latest):
            raise
    merged = {part: {**(latest.get(part) or {}), **keys} for part, keys in change.items()}
    return await client.request("PUT", path, {**latest, **merged}, fence=fence)
