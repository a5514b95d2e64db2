"""Requests and answers on their way through the proxy."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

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
            found = [row.get("object") for row in self.document["rows"] or ()]
        elif kind.endswith("List") and "items" in self.document:
            found = self.document["items"] or []
        else:
            found = [self.document]
        return (obj for obj in found if obj and (obj.get("metadata") or {}).get("name"))

    def response(self) -> web.Response:
        return web.Response(status=self.status, headers=self.headers, body=self.body)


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


def refusal(code: int, reason: str, message: str) -> web.Response:
    """Answer as the API server would, so that every client shows the message."""
    status: dict[str, Any] = {"kind": "Status", "apiVersion": "v1", "status": "Failure"}
    status |= {"code": code, "reason": reason, "message": f"trimtab: {message}"}
    return web.Response(status=code, text=json.dumps(status), content_type="application/json")
