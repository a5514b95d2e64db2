# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A chart's values: merged as helm merges them, and treated as secret."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..._rules.documents import parse, read
from ..._rules.errors import InputError

with suppress(ImportError):  # connect() reports its absence.
    import yaml

_SHORTEST_SECRET = 4


def given_values(params: Mapping[str, Any]) -> dict[str, Any]:
    """Return `values` laid over `values_files`, of which the later wins."""
    layers: list[tuple[str, Any]] = []
    for name in params["values_files"] or ():
        layers += parse(read(Path(name)), name)
    inline = params["values"]
    layers += parse(inline, "values") if isinstance(inline, str) else [("values", inline or {})]
    merged: dict[str, Any] = {}
    for origin, layer in layers:
        if not isinstance(layer, Mapping):
            raise InputError(f"{origin}: expected a map of the chart's values")
        merged = _merged(merged, layer)
    return merged


def as_text(values: Mapping[str, Any]) -> str:
    # Every scalar is quoted and tagged, so helm cannot read `y` or `1e3` as anything but text.
    return yaml.safe_dump(dict(values), default_style='"')


def digest(values: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def words(values: Any) -> Iterator[str]:
    """Yield the text among values. Helm's errors quote it, with no key to say what is secret."""
    if isinstance(values, Mapping | list):
        for value in values.values() if isinstance(values, Mapping) else values:
            yield from words(value)
    elif isinstance(values, str) and len(values) >= _SHORTEST_SECRET:
        yield values


def _merged(base: Mapping[str, Any], top: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in top.items():
        are_maps = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _merged(base[key], value) if are_maps else value
    return merged
