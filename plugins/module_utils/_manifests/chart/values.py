# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A chart's values: merged as helm merges them, and treated as secret."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..._rules.documents import decode, parse
from ..._rules.errors import InputError

with suppress(ImportError):  # connect() reports its absence.
    import yaml

_SHORTEST_SECRET = 4
_SECRET_KEY = re.compile(r"(?i)(pass(word|wd|phrase)?|token|secret|credentials?|key|dsn)$")


def given_values(params: Mapping[str, Any]) -> dict[str, Any]:
    """Return `values` laid over `values_files`, of which the later wins."""
    layers: list[tuple[str, Any]] = []
    for name in params["values_files"] or ():
        try:
            layers += parse(decode(Path(name).read_bytes(), name), name)
        except OSError as error:
            raise InputError(f"values_files: {name}: {error.strerror}") from None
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


def words(values: Any, key: str = "", *, only_secret: bool = False) -> Iterator[str]:
    """Yield the text among values, or only that whose key says that it is secret."""
    if isinstance(values, Mapping):
        for name, value in values.items():
            # In a list of environment variables, the name is beside the value.
            label = values.get("name", name) if name == "value" else name
            yield from words(value, str(label), only_secret=only_secret)
    elif isinstance(values, list):
        for value in values:
            yield from words(value, key, only_secret=only_secret)
    elif values is not None and not isinstance(values, bool):
        is_wanted = _SECRET_KEY.search(key) or (isinstance(values, str) and not only_secret)
        if is_wanted and len(str(values)) >= _SHORTEST_SECRET:
            yield str(values)


def _merged(base: Mapping[str, Any], top: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in top.items():
        are_maps = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _merged(base[key], value) if are_maps else value
    return merged
