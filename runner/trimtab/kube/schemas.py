"""Reads the shape of a kind from `/openapi/v3`, which every account may read.

A run's variables depend on the answer, so it is never a guess: it is the server's, or the last
that the server gave, or an error.
"""

import asyncio
from dataclasses import dataclass

import structlog

from trimtab.kube.client import Client, raise_for_refusal
from trimtab.kube.decoding import decode_answer
from trimtab.kube.errors import ApiError, KubeError
from trimtab.kube.route import Call
from trimtab.model.objects import GVK
from trimtab.model.shapes import UNKNOWN, Shape, shape_of

log = structlog.get_logger(logger_name="schemas")

_ROOT = "/openapi/v3"
# A new CRD is served a second or so before it is published.
_PAUSES = (0.25, 0.25, 0.5, 0.5, 0.5, 1, 1, 2, 4)


@dataclass(frozen=True)
class Edition:
    shape: Shape
    etag: str = ""


class Schemas:
    def __init__(self, client: Client) -> None:
        self._client = client
        self.known: dict[GVK, Edition] = {}

    async def shape(self, gvk: GVK) -> Shape:
        """Ask each time, since a CRD can change. An unchanged one costs an empty answer."""
        try:
            self.known[gvk] = await self._published(gvk)
        except KubeError as error:
            if gvk not in self.known:
                raise
            log.warning("Using the schema that was last read", kind=gvk.kind, error=str(error))
        return self.known[gvk].shape

    async def _published(self, gvk: GVK) -> Edition:
        for pause in _PAUSES:
            if edition := await self._fetch(gvk):
                return edition
            if not await self._client.find(_ROOT):
                if gvk not in self.known:
                    log.warning(
                        f"The server has no {_ROOT}, so the keys of maps are converted like fields",
                        kind=gvk.kind,
                    )
                return self.known.get(gvk) or Edition(UNKNOWN)
            await asyncio.sleep(pause)
        raise ApiError(404, f"the server has not published it under {_ROOT}")

    async def _fetch(self, gvk: GVK) -> Edition | None:
        known = self.known.get(gvk)
        headers = {"Accept": "application/json"}
        if known and known.etag:
            headers["If-None-Match"] = known.etag
        path = f"{_ROOT}/{'apis' if gvk.group else 'api'}/{gvk.api_version}"
        async with self._client.exchange(Call("GET", path, headers=headers)) as response:
            if response.status in (304, 404):
                return known if response.status == 304 else None
            await raise_for_refusal(response)
            shape = shape_of(gvk, decode_answer(await response.read()))
            return Edition(shape, response.headers.get("ETag", "")) if shape else None
