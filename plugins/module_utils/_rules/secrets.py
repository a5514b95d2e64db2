# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What is a secret, how it may be spelt, and how it is masked.

In its own field, a secret is always masked (`mask_fields`). Elsewhere it has to be recognised
(`Secrets`), and there a Secret's value counts unless its key says that it is none, or it is one
plain word under a key that does not say that it is one. A password inside a value counts too.
The runner masks with this as well.
"""

from __future__ import annotations

import base64
import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from .search import Needles, Span, occurrences
from .secret_names import (
    is_distinctive_password,
    is_secret_entry,
    passwords_in_data,
    passwords_in_text,
)
from .spellings import in_base64, spellings, spellings_of_lines

MASK = "********"
CUT = "..."
"""Whoever shortens text marks the place with this, so that half a secret is still recognised."""

_Path = tuple[Any, ...]

_FIELDS: Mapping[str, tuple[tuple[str, ...], ...]] = {
    "Secret": (("data",), ("stringData",)),
    "Route": (("spec", "tls", "key"),),
    "OAuthClient": (("secret",), ("additionalSecrets",)),
}
_BUILT_IN = re.compile(r"([a-z]+/|.*\.k8s\.io/)?v\w+")

# Each pattern's group is masked unseen: a private key, and what Go's parsers quote of their input.
_ALWAYS = tuple(
    re.compile(pattern)
    for pattern in (
        r"-----BEGIN [A-Z ]*PRIVATE KEY-----((?s:(?!-----).)+(?=-----END)|[\w\s+/=\\]+)",
        r"cannot (?:unmarshal|decode) !!\w+ `([^`]*)`",
        r"unknown anchor '(.*)' referenced",
        r"invalid map key: (.*)",
        r"unsupported map key of type: .*?, value: (.*)",
        r"literal sources \[(.*), expected key=value",
    )
)
_ESCAPE_AT_THE_END = re.compile(r"(\\[nrt]|\x1b\[[\d;]*m)\Z")
_CUT = re.compile(f" ?{re.escape(CUT)} ?")

_SHORTEST_INSIDE_A_WORD = 6
_SHORTEST_HALF = 4
_SHORTEST_ARCHIVE = 4096


class Secrets:
    """The secrets that one piece of work has come across. They may be added from any thread."""

    def __init__(self, *, in_halves: bool = True) -> None:
        """Whoever masks before anything is shortened has no halves to look for."""
        self._in_halves = in_halves
        self._noticed: dict[tuple[str, str, bool], None] = {}
        self._spelt: set[int] = set()
        self._spellings = Needles()
        self._passwords: set[str] = set()

    def notice(self, obj: Any) -> None:
        """Remember the secrets in an object, or in a list of them as the API server returns it."""
        if not isinstance(obj, Mapping):
            return
        kind = str(obj.get("kind")).removesuffix("List")
        if kind != obj.get("kind") and isinstance(obj.get("items"), list):
            for item in obj["items"] if kind in _FIELDS else ():
                self.notice({"kind": kind, **item})
            return
        for path, value in _fields(obj):
            key = str(path[-1]) if path[-2:-1] in (("data",), ("stringData",)) else "secret"
            self._noticed[key, str(value), path[-2:-1] == ("data",)] = None

    def notice_settings(self, settings: Any) -> None:
        """Remember the passwords in nested settings, such as a chart's values."""
        for password in passwords_in_data(settings):
            self.notice_value(password)

    def notice_value(self, value: str, key: str = "password") -> None:
        """Remember a value as if a Secret held it under that key."""
        self._noticed[key, value, False] = None

    def mask(self, data: Any, sparing: Collection[str] = ()) -> Any:
        """Return text or JSON data with its secrets masked, except under the keys in `sparing`."""
        # Searched as one text, which is far quicker, and finds a secret that was split into lines.
        if not (everything := "\n".join(_texts(data, sparing))):
            return data
        self._spell()
        found = _merged(
            each for each in self._spellings.find(everything) if _counts(each, everything)
        )
        halves = list(self._spellings) if self._in_halves and CUT in everything else []
        if not (found or halves or any(pattern.search(everything) for pattern in _ALWAYS)):
            return data
        offset = 0

        def masked(text: str) -> str:
            nonlocal offset
            start, offset = offset, offset + len(text) + 1
            return _masked(text, _within(found, start, start + len(text)), halves)

        return _with_texts(data, sparing, masked)

    def is_password_in(self, text: str) -> bool:
        """Leave out what may be there by chance: a plain word, or a value under a neutral key."""
        self._spell()
        return any(each in text for each in tuple(self._passwords))

    def mask_patch(self, patch: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Mask the values of a JSON Patch, and leave its paths usable."""
        values = self.mask([step.get("value") for step in patch])
        return [
            step | {"value": value} if "value" in step else step
            for step, value in zip(patch, values, strict=True)
        ]

    def _spell(self) -> None:
        """Put off until something is to be masked, so that noticing costs a request nothing."""
        while self._noticed:
            entry = self._noticed.popitem()[0]
            if hash(entry) not in self._spelt:
                self._spelt.add(hash(entry))
                self._passwords.update(_add_entry(self._spellings, *entry))


def mask_fields(
    before: Mapping[str, Any] | None, after: Mapping[str, Any] | None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Mask the fields that hold secrets, leaving visible which of them differ between the two."""
    old, new = dict(before or {}), dict(after or {})
    had = dict(_fields({"kind": new.get("kind"), **old}))
    has = dict(_fields({"kind": old.get("kind"), **new}))
    changed = {path for path in had if path in has and had[path] != has[path]}
    for path in had:
        old = _replaced(old, path, "*** (before)" if path in changed else "***")
    for path in has:
        new = _replaced(new, path, "*** (after)" if path in changed else "***")
    return old, new


def _fields(obj: Any, path: _Path = ()) -> Iterator[tuple[_Path, Any]]:
    """Yield each field that holds a secret, also of the objects inside a template or a policy."""
    if isinstance(obj, list):
        for index, item in enumerate(obj):
            yield from _fields(item, (*path, index))
    elif isinstance(obj, Mapping):
        if places := _FIELDS.get(str(obj.get("kind"))):
            for place in places:
                yield from _leaves(obj, place, path)
        elif not _BUILT_IN.fullmatch(str(obj.get("apiVersion"))):
            for key, item in obj.items():
                if key != "metadata" and isinstance(item, (Mapping, list)):
                    yield from _fields(item, (*path, key))


def _leaves(value: Any, place: tuple[str, ...], path: _Path) -> Iterator[tuple[_Path, Any]]:
    if place:
        if isinstance(value, Mapping) and value.get(place[0]):
            yield from _leaves(value[place[0]], place[1:], (*path, place[0]))
    elif isinstance(value, Mapping | list):
        pairs = value.items() if isinstance(value, Mapping) else enumerate(value)
        yield from (((*path, key), item) for key, item in pairs)
    else:
        yield path, value


def _replaced(value: Any, path: _Path, leaf: str) -> Any:
    if not path:
        return leaf
    copy: Any = dict(value) if isinstance(value, Mapping) else list(value)
    copy[path[0]] = _replaced(value[path[0]], path[1:], leaf)
    return copy


def _add_entry(needles: Needles, key: str, value: str, is_encoded: bool) -> list[str]:
    """Add an entry's secrets in all their spellings, and return its distinctive passwords."""
    raw = value.encode(errors="replace")
    if is_encoded:
        with suppress(ValueError):  # Plain text, put where base64 belongs.
            raw = base64.b64decode(b"".join(raw.split()), validate=True)
    text = raw.decode(errors="replace").strip()
    is_archive = len(text) > _SHORTEST_ARCHIVE and "\0" in text
    found = set() if is_archive else set(passwords_in_text(text, key))
    named = [(key, text), *(("password", each) for each in found)]
    if is_secret_entry(key, text):
        for encoded in in_base64(raw):
            needles.add(encoded)
        if not is_archive:
            found.add(text)
            for line in spellings_of_lines(text):
                needles.add_line(line)
    for secret in found:
        for spelling in spellings(secret):
            needles.add(spelling)
    return [each for name, each in named if each and is_distinctive_password(name, each)]


def _counts(found: Span, text: str) -> bool:
    start, end = found
    if end - start >= _SHORTEST_INSIDE_A_WORD:
        return True
    before = text[max(start - 8, 0) : start]
    follows_a_word = before[-1:].isalnum() and not _ESCAPE_AT_THE_END.search(before)
    return not (follows_a_word or text[end : end + 1].isalnum())


def _merged(spans: Iterable[Span]) -> list[Span]:
    """Places are found first and masked after, so that secrets which overlap go whole."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        else:
            merged.append((start, end))
    return merged


def _within(spans: list[Span], start: int, end: int) -> Iterator[Span]:
    """Yield what lies between two places, counted from the first."""
    for index in range(bisect_right(spans, start, key=lambda span: span[1]), len(spans)):
        if spans[index][0] >= end:
            return
        yield max(spans[index][0], start) - start, min(spans[index][1], end) - start


def _masked(text: str, found: Iterable[Span], halves: list[str]) -> str:
    spans = [*found, *(each.span(1) for pattern in _ALWAYS for each in pattern.finditer(text))]
    for cut in _CUT.finditer(text) if halves else ():
        spans += _halves_at(text, cut.start(), cut.end(), halves)
    parts: list[str] = []
    done = 0
    for start, end in _merged(spans):
        parts += [text[done:start], MASK]
        done = end
    return "".join([*parts, text[done:]])


def _halves_at(text: str, start: int, end: int, secrets: list[str]) -> Iterator[Span]:
    """Find a secret's beginning just before a cut, and its end just after."""
    head, tail = text[:start], text[end:]
    last, first = head[-_SHORTEST_HALF:], tail[:_SHORTEST_HALF]
    for secret in secrets:
        beginning, ending = secret[: len(head)], secret[-len(tail) :]
        for _at, stop in occurrences(last, beginning) if len(last) == _SHORTEST_HALF else ():
            if head.endswith(beginning[:stop]):
                yield start - stop, start
        for at, _stop in occurrences(first, ending) if len(first) == _SHORTEST_HALF else ():
            if tail.startswith(ending[at:]):
                yield end, end + len(ending) - at


def _texts(data: Any, sparing: Collection[str]) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, Mapping):
        for key, item in data.items():
            if key not in sparing:
                yield from _texts(item, sparing)
    elif isinstance(data, list | tuple):
        for item in data:
            yield from _texts(item, sparing)


def _with_texts(data: Any, sparing: Collection[str], change: Callable[[str], str]) -> Any:
    if isinstance(data, Mapping):
        return {k: v if k in sparing else _with_texts(v, sparing, change) for k, v in data.items()}
    if isinstance(data, list | tuple):
        return [_with_texts(item, sparing, change) for item in data]
    return change(data) if isinstance(data, str) else data
