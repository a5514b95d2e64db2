"""Answers `trimtab get`: one row for each resource that the caller shows it has read.

The caller sends `tags` in batches, and gets `rows` in the same order. A tag tells nothing to
someone who does not know the resource, not even its name. A peer has checked its client's tags, and
sends UIDs in their place.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from itertools import count

from pydantic import BaseModel, ValidationError

from trimtab.model.objects import GVK, Key
from trimtab.observe.relay import proofs
from trimtab.observe.relay.wire import Line, Message, Question, RelayError

BATCH = 300
"""So many tags fit in the largest message that a replica takes."""
_BETWEEN_BREAKS = 500

Rows = list[Message | None]


class _Batch(BaseModel):
    tags: list[str]


async def ask(line: Line, tags: list[str]) -> Rows:
    rows = (await line.ask(_Batch(tags=tags))).get("rows")
    if not (isinstance(rows, list) and len(rows) == len(tags)):
        raise RelayError("its answer makes no sense")
    return [row if isinstance(row, dict) else None for row in rows]


@dataclass(frozen=True)
class Survey:
    fingerprint: bytes
    known: Callable[[GVK, str], Iterable[tuple[Key, str]]]
    """The resources of a kind in a namespace, or in all, each with its UID."""
    row: Callable[[Key, str], Message]

    async def open(self, question: Question, peer: Line | None) -> Callable[[str], Awaitable[Rows]]:
        """Return what answers each batch: with this replica's rows, or with a peer's."""
        context = (self.fingerprint, question.passcode)
        by_tag: dict[str, tuple[Key, str]] = {}
        for number, (key, uid) in zip(count(1), list(self.known(*question.key[:2]))):
            by_tag[uid if question.peer else proofs.of_knowing("viewer", uid, *context)] = key, uid
            if not number % _BETWEEN_BREAKS:
                await asyncio.sleep(0)  # runs come first

        async def answer(text: str) -> Rows:
            try:
                found = [by_tag.get(tag) for tag in _Batch.model_validate_json(text).tags]
            except ValidationError:
                raise RelayError("the question makes no sense") from None
            if peer:
                rows = await ask(peer, [each[1] if each else "" for each in found])
            else:
                rows = [self.row(*each) if each else None for each in found]
            return [
                row | {"proof": proofs.of_knowing("replica", each[1], *context)}
                if row and each
                else None
                for row, each in zip(rows, found, strict=True)
            ]

        return answer
