"""Tells a key that was meant as a known one from a key that belongs to somebody else.

Ignoring the first changes what runs, and on which resources, so it is an error. The second may be
a note, a home for YAML anchors or a later release's key, so it is a warning.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from rapidfuzz.distance import OSA, Indel

from trimtab.config.schema import (
    BlacklistEntry,
    ExpressionEntry,
    FinalizerEntry,
    Section,
    SelectorEntry,
    WatchEntry,
)
from trimtab.config.source import Location

_PLACES: dict[type[Section], str] = {
    WatchEntry: "in the watch itself, beside its kind",
    SelectorEntry: "under selector",
    ExpressionEntry: "in an item of selector.matchExpressions",
    FinalizerEntry: "under finalizer",
    BlacklistEntry: "in an item of blacklist",
}
_INNER: dict[tuple[type[Section], str], type[Section]] = {
    (WatchEntry, "selector"): SelectorEntry,
    (WatchEntry, "finalizer"): FinalizerEntry,
    (WatchEntry, "blacklist"): BlacklistEntry,
    (SelectorEntry, "matchexpressions"): ExpressionEntry,
}
_CLOSED = (SelectorEntry, ExpressionEntry, FinalizerEntry)
# As likely to be a note on a watch as to have slipped out of their section.
_EVERYDAY = ("name", "key", "operator", "values")
# What Kubernetes, Ansible or habit call the same thing.
_SYNONYMS = {
    "apiGroup": "group",
    "apiVersion": "version",
    "denylist": "blacklist",
    "extraVars": "vars",
    "labelSelector": "selector",
    "variables": "vars",
}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


@dataclass(frozen=True)
class UnknownKey:
    location: Location
    problem: str
    is_error: bool
    meant: str | None = None
    """The key of the same section that it stands for."""


def unknown_keys(
    data: object, location: Location, section: type[Section] = WatchEntry
) -> Iterator[UnknownKey]:
    """Read the data as it is written, since a misspelt key may be why it is not valid."""
    if not isinstance(data, dict):
        return
    known = {key.lower() for key in section.known_keys()}
    for key, value in data.items():
        here = (*location, key)
        if key.lower() not in known:
            yield _judge(key, here, section)
        elif (inner := _INNER.get((section, key.lower()))) and isinstance(value, list):
            for index, item in enumerate(value):
                yield from unknown_keys(item, (*here, index), inner)
        elif inner:
            yield from unknown_keys(value, here, inner)


def _judge(key: str, location: Location, section: type[Section]) -> UnknownKey:
    known = section.known_keys()
    if meant := _meant(key, known):
        return UnknownKey(location, f"unknown. Did you mean {meant}?", True, meant)
    for other, place in _PLACES.items():
        meant = _meant(key, other.known_keys())
        if meant and (section in _CLOSED or meant not in _EVERYDAY):
            return UnknownKey(location, f"unknown here. {meant} belongs {place}", True)
    if section in _CLOSED:
        return UnknownKey(location, f"unknown. The keys here are {', '.join(known)}", True)
    nearest = max(known, key=lambda each: _likeness(key, each))
    return UnknownKey(location, f"unknown, and ignored. The nearest known key is {nearest}", False)


def _meant(key: str, known: list[str]) -> str | None:
    spellings = {each: each for each in known}
    spellings |= {other: each for other, each in _SYNONYMS.items() if each in known}
    near = [spelling for spelling in spellings if _is_near(key, spelling)]
    return spellings[max(near, key=lambda each: _likeness(key, each))] if near else None


def _is_near(key: str, known: str) -> bool:
    written, wanted = _letters(key), _letters(known)
    slips = 1 + len(wanted) // 8
    # A slip is a letter added, dropped, replaced or swapped with its neighbour.
    if OSA.distance(written, wanted, score_cutoff=slips) <= slips:
        return True
    # The same words in another order, or with one more or fewer: watchDependents, rolePath.
    ours, theirs = _stems(known), _stems(key)
    is_part = len(theirs) > 1 and theirs <= ours and len(ours - theirs) <= 1
    return is_part or theirs - {"name", "path", "file"} == ours


def _letters(key: str) -> str:
    return "".join(filter(str.isalnum, key.lower()))


def _stems(key: str) -> set[str]:
    return {word.lower().removesuffix("s")[:5] for word in _WORD.findall(key)}


def _likeness(key: str, known: str) -> float:
    return Indel.normalized_similarity(_letters(key), _letters(known))
