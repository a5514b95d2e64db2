"""Decodes the API's JSON, so that one absurdly nested object cannot break a whole list."""

import json
import re
from typing import Any

from trimtab.kube.errors import ApiError
from trimtab.model.objects import MAX_DEPTH, Object

_TOKEN = re.compile(rb'"(?:[^"\\]+|\\.)*+"|[\[\]{}]')
# Deep enough that what was cut still counts as too deep, inside a list or a watch event too.
_KEPT_DEPTH = MAX_DEPTH + 10


def decode(document: bytes) -> Any:
    try:
        return json.loads(document)
    except RecursionError:
        return json.loads(_cut(document))


def decode_answer(document: bytes) -> Object:
    """Decode what should be an object. A gateway may have sent a page of its own instead."""
    try:
        answer = decode(document)
    except ValueError:
        answer = None
    if not isinstance(answer, dict):
        raise ApiError(502, f"the answer is not from a Kubernetes API: {document[:20]!r}")
    return answer


class Lines:
    """Splits the chunks of a watch into its events."""

    def __init__(self) -> None:
        self._pending = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        self._pending += chunk
        if b"\n" not in chunk:
            return []
        *lines, self._pending = self._pending.split(b"\n")
        return [bytes(line) for line in lines if line]


def _cut(document: bytes) -> bytes:
    kept, start, depth = [], 0, 0
    for token in _TOKEN.finditer(document):
        if token[0] in (b"[", b"{"):
            depth += 1
            if depth == _KEPT_DEPTH:
                kept += [document[start : token.start()], b"null"]
        elif token[0] in (b"]", b"}"):
            if depth == _KEPT_DEPTH:
                start = token.end()
            depth -= 1
    return b"".join([*kept, document[start:]])
