# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Finds any of many strings in a text, at a cost that grows no faster than the two together.

An automaton of whole keys and certificates would take many times their size. So it holds one short
piece of each string, its anchor, and the rest is compared where that turns up.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain

try:
    from ahocorasick_rs import AhoCorasick, Implementation
except ImportError:  # The runner has it. A module's host need not, and meets few strings.
    HAS_AUTOMATON = False
else:
    HAS_AUTOMATON = True

Span = tuple[int, int]

_ANCHOR = 10
_PIECE = 4096
_WINDOW = 2**16
# A run of base64, without the letters of an escape or a colour before it.
_BASE64 = re.compile(r"(?:\\[nrt]|%0A|\x1b\[[\d;]*m)?([A-Za-z0-9+/]{32,}=*)")


class Needles:
    """Strings to look for. A long one is kept as pieces, which bounds each comparison."""

    def __init__(self) -> None:
        self._anchored: dict[str, list[str]] = {}
        self._known: set[str] = set()
        self._lines: set[int] = set()
        self._new: list[str] = []
        self._batches: list[_Batch] = []

    def __iter__(self) -> Iterator[str]:
        return iter(self._known)

    def add(self, needle: str) -> None:
        for piece in _pieces(_encodable(needle), _PIECE):
            if piece not in self._known:
                self._known.add(piece)
                # Many keys begin alike, so each gets an anchor of its own if it has one.
                free = (each for each in _pieces(piece, _ANCHOR) if each not in self._anchored)
                anchor = next(free, piece[-_ANCHOR:])
                if anchor not in self._anchored:
                    self._new.append(anchor)
                self._anchored.setdefault(anchor, []).append(piece)

    def add_line(self, line: str) -> None:
        """Keys have lines of base64 by the thousand. Each stands alone, so its hash will do."""
        if (run := _BASE64.match(line)) and run[1] == line:
            self._lines.add(hash(line))
        else:
            self.add(line)

    def find(self, text: str) -> Iterator[Span]:
        """Yield each occurrence, in no order."""
        text = _encodable(text)
        for run in _BASE64.finditer(text) if self._lines else ():
            if hash(run[1]) in self._lines:
                yield run.span(1)
        for batch in self._current_batches():
            for at, anchor in batch.find(text):
                for needle in self._anchored[anchor]:
                    start = at - needle.index(anchor)
                    if start >= 0 and text.startswith(needle, start):
                        yield start, start + len(needle)

    def _current_batches(self) -> list[_Batch]:
        """An automaton cannot grow. Merging those of like size keeps rebuilds and scans few."""
        anchors, self._new = self._new, []
        while self._batches and len(self._batches[-1].anchors) <= 2 * len(anchors):
            anchors += self._batches.pop().anchors
        if anchors:
            self._batches.append(_Batch(anchors))
        return self._batches


class _Batch:
    def __init__(self, anchors: list[str]) -> None:
        self.anchors = anchors

    @cached_property
    def _automaton(self) -> AhoCorasick:
        return AhoCorasick(self.anchors, implementation=Implementation.ContiguousNFA)

    def find(self, text: str) -> Iterator[tuple[int, str]]:
        if not HAS_AUTOMATON:
            for anchor in filter(text.__contains__, self.anchors):
                yield from ((start, anchor) for start, _end in occurrences(anchor, text))
            return
        for offset in range(0, len(text), _WINDOW):  # A monotonous text matches at every place.
            window = text[offset : offset + _WINDOW + _ANCHOR]
            for index, start, _end in self._automaton.find_matches_as_indexes(window, True):
                yield offset + start, self.anchors[index]


def occurrences(part: str, text: str) -> Iterator[Span]:
    start = -1
    while (start := text.find(part, start + 1)) >= 0:
        yield start, start + len(part)


def _pieces(text: str, size: int) -> Iterable[str]:
    """The last piece overlaps the one before, so that it is no shorter."""
    if len(text) <= size:
        return [text] if text else []
    return chain((text[at : at + size] for at in range(0, len(text) - size, size)), [text[-size:]])


def _encodable(text: str) -> str:
    """Replace each lone surrogate with one character."""
    return text if text.isascii() else text.encode(errors="replace").decode()
