"""The two requests that follow a kind: a list in pages, and a watch that cannot hang."""

import math
from collections.abc import AsyncIterator, Callable, Mapping
from urllib.parse import urlencode

import aiohttp

from trimtab.kube.client import Client, raise_for_refusal
from trimtab.kube.decoding import Lines, decode_answer
from trimtab.kube.errors import ApiError
from trimtab.kube.route import Call
from trimtab.model.objects import Object

_JSON = {"Accept": "application/json"}
_LEAST_PAGE, _FIRST_PAGE, _LARGEST_PAGE = 2, 50, 500
_PAGE_BYTES, _OVERSIZED_PAGE_BYTES = 2**20, 4 * 2**20
_QUEUEING = 30  # a busy server holds a watch back for up to 15 s, and its clock starts after that
_LATENESS = 4  # how long after its announced end a watch counts as frozen


async def list_pages(
    client: Client, path: str, query: Mapping[str, str], accept: str = "application/json"
) -> AsyncIterator[Object]:
    """Yield pages of about a megabyte, so that large objects cost no more memory than small."""
    paging = {"limit": str(_FIRST_PAGE)}
    while True:
        call = Call("GET", f"{path}?{urlencode({**query, **paging})}", headers={"Accept": accept})
        async with client.exchange(call) as response:
            await raise_for_refusal(response)
            limit = int(paging["limit"])
            body = await _read(response, _OVERSIZED_PAGE_BYTES if limit > _LEAST_PAGE else math.inf)
        if body is None:
            paging["limit"] = str(_LEAST_PAGE)
            continue
        page = decode_answer(body)
        if "resourceVersion" not in page.get("metadata", {}):
            raise ApiError(502, f"the list of {path} has no resourceVersion to watch from")
        page["items"] = page.get("items") or []
        yield page
        if not (token := page["metadata"].get("continue")):
            return
        fitting = _PAGE_BYTES * max(len(page["items"]), 1) // len(body)
        paging = {"limit": str(min(max(fitting, _LEAST_PAGE), _LARGEST_PAGE)), "continue": token}


async def _read(response: aiohttp.ClientResponse, most: float) -> bytes | None:
    """Give up on a page whose objects turn out far larger than those before."""
    chunks, size = [], 0
    async for chunk in response.content.iter_any():
        chunks.append(chunk)
        if (size := size + len(chunk)) > most:
            return None
    return b"".join(chunks)


async def watch(
    client: Client,
    path: str,
    query: Mapping[str, str],
    seconds: int,
    on_answer: Callable[[], None],
    on_event: Callable[[str, Object], None],
) -> None:
    """Watch for `seconds`. Only by ending on time does a quiet watch differ from a frozen one."""
    query = {**query, "watch": "1", "allowWatchBookmarks": "true", "timeoutSeconds": str(seconds)}
    call = Call(
        "GET",
        f"{path}?{urlencode(query)}",
        max(_QUEUEING, seconds + _LATENESS),
        _JSON,
        patience=0,  # the informer retries, and must know that it is blind meanwhile
        watch_timeout=seconds + _LATENESS,
    )
    async with client.exchange(call) as response:
        await raise_for_refusal(response)
        on_answer()
        lines = Lines()
        async for chunk in response.content.iter_any():
            for line in lines.feed(chunk):
                event = decode_answer(line)
                if not isinstance(obj := event.get("object"), dict):
                    raise ApiError(502, f"the watch of {path} sent something that is no event")
                if event["type"] == "ERROR":
                    raise ApiError(obj.get("code", 500), obj.get("message", "the watch failed"))
                on_event(event["type"], obj)
