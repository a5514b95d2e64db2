# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Tell what a chart generates (passwords, certificates, times) from what follows from its input.

Whatever differs between two renderings of the same input is generated.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..._rules.objects import Manifest


def differing(first: Sequence[Manifest], second: Sequence[Manifest]) -> list[Manifest]:
    """Return the manifests of the first rendering that hold something generated."""
    others = _by_place(second)
    return [m for place, m in _by_place(first).items() if m.content != others.get(place, m).content]


def carried_over(
    first: Sequence[Manifest], second: Sequence[Manifest], earlier: Sequence[Manifest]
) -> list[Manifest]:
    """Return the first rendering, with what it generated replaced by what `earlier` had."""
    others, kept = _by_place(second), _by_place(earlier)
    return [
        replace(m, content=_settled(m.content, others[place].content, kept[place].content))
        if place in others and place in kept
        else m
        for place, m in _by_place(first).items()
    ]


def _by_place(manifests: Sequence[Manifest]) -> dict[tuple[str, str, int], Manifest]:
    # Not by name, which may be generated too.
    seen: Counter[tuple[str, str]] = Counter()
    placed = {}
    for manifest in manifests:
        key = (manifest.file, manifest.ref.kind)
        placed[*key, seen[key]] = manifest
        seen[key] += 1
    return placed


def _settled(first: Any, second: Any, earlier: Any) -> Any:
    sides = (first, second, earlier)
    if first == second:
        return first
    if all(isinstance(side, dict) for side in sides):
        return {
            key: _settled(value, second.get(key, value), earlier.get(key, value))
            for key, value in first.items()
        }
    if all(isinstance(side, list) for side in sides) and len({len(side) for side in sides}) == 1:
        return [_settled(*items) for items in zip(*sides, strict=True)]
    return first if isinstance(first, dict | list) else earlier
