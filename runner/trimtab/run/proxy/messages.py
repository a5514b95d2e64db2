"""Requests and answers on their way through the proxy."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from aiohttp import web
from multidict import CIMultiDict

from trimtab.kube.decoding import decode
from trimtab.model.objects import Object

_PER_CONNECTION = frozenset(
    {
        "accept-encoding",
        "authorization",
        "connection",
        "content-encoding",
        "content-length",
        "expect",
        "host",
        "keep-alive",
        "proxy-authorization",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    }
)


@dataclass(frozen=True)
class Answer:
    status: int
    headers: CIMultiDict[str]
    body: bytes

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @cached_property
    def document(self) -> Object:
        return json_object(self.body)

    def objects(self) -> Iterator[Object]:
        """Yield each object in the answer, be that one object, a list or kubectl's table."""
        kind = str(self.document.get("kind"))
        if kind == "Table" and "rows" in self.document:
            found = self.document["rows"] or []
        elif kind.endswith("List") and "items" in self.document:
            found = self.document["items"] or []
        else:
            found = [self.document]
        return named_objects(found)

    def response(self) -> web.Response:
        return web.Response(status=self.status, headers=self.headers, body=self.body)


def named_objects(items: Iterable[Object]) -> Iterator[Object]:
    """Yield the objects among the items of a list, or in the rows of a table."""
    found = (item.get("object") if item and "cells" in item else item for item in items)
    return (obj for obj in found if obj and (obj.get("metadata") or {}).get("name"))


def json_object(body: bytes) -> Object:
    """Return an empty mapping for anything else, such as protobuf."""
    try:
        document = decode(body)
    except ValueError:
        return {}
    return document if isinstance(document, dict) else {}


def end_to_end(headers: Mapping[str, str]) -> CIMultiDict[str]:
    return CIMultiDict([item for item in headers.items() if item[0].lower() not in _PER_CONNECTION])


def asking_for_json(headers: Mapping[str, str]) -> CIMultiDict[str]:
    """Drop the binary formats: the proxy reads answers, and whoever asks for those takes JSON."""
    changed = CIMultiDict(headers)
    offers = changed.get("Accept", "").split(",")
    kept = [offer for offer in offers if offer and "protobuf" not in offer and "cbor" not in offer]
    changed["Accept"] = ",".join(kept) or "application/json"
    return changed
