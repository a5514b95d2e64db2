"""Decodes the API's JSON, so that one absurdly nested object cannot break a whole list."""

import codecs
import json
import re
from collections.abc import Iterator
from typing import Any

from trimtab.kube.errors import ApiError
from trimtab.model.objects import MAX_DEPTH, Object

_TOKEN = re.compile(rb'"(?:[^"\\]+|\\.)*+"|[\[\]{}]')
# Deep enough that what was cut still counts as too deep, inside a list or a watch event too.
_KEPT_DEPTH = MAX_DEPTH + 10
_OPENING = re.compile(r'"(?:items|rows)":\s*\[')
_NEXT_ITEM = re.compile(r"[\s,]*\{")
_DECODER = json.JSONDecoder()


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


class Items:
    """Splits a list, or kubectl's table, into its items as it comes, and holds only a few."""

    def __init__(self) -> None:
        self._text = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._pending = ""
        self._begun = self._ended = False

    def feed(self, chunk: bytes) -> Iterator[Any]:
        """An item that is cut off is parsed again with the next chunk, so make those large."""
        if self._ended:
            return
        text, position = self._pending + self._text.decode(chunk), 0
        if not self._begun and (opening := _OPENING.search(text)):
            self._begun, position = True, opening.end()
        while self._begun and (start := _NEXT_ITEM.match(text, position)):
            try:
                item, position = _DECODER.raw_decode(text, start.end() - 1)
            except ValueError:
                break
            except RecursionError:
                if not (end := _end_of(rest := text[start.end() - 1 :].encode())):
                    break
                item, position = decode(rest[:end]), start.end() - 1 + len(rest[:end].decode())
            yield item
        self._pending = text[position:]
        self._ended = not self._begun or self._pending.lstrip().startswith("]")


def _end_of(document: bytes) -> int | None:
    depth = 0
    for token in _TOKEN.finditer(document):
        depth += (token[0] in (b"[", b"{")) - (token[0] in (b"]", b"}"))
        if not depth:
            return token.end()
    return None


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
