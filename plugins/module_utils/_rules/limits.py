# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""How large and how deep input may be. docs/manifests.md sets these beside what vendors ship."""

from __future__ import annotations

import json
from typing import Any

_MIB = 2**20

FILE_BYTES = 64 * _MIB
OBJECT_BYTES = 3 * _MIB  # The API server takes no larger request.
DEPTH = 100
ALIASED_VALUES = 250_000

FILE_TOO_LARGE = f"larger than the limit of {FILE_BYTES // _MIB} MiB; split it"
OBJECT_TOO_LARGE = (
    f"larger than the limit of {OBJECT_BYTES // _MIB} MiB for one object, "
    "which is the most that the API server takes"
)
TOO_DEEP = f"nested deeper than the limit of {DEPTH} levels"
TOO_MANY_ALIASES = (
    f"aliases expand past the limit of {ALIASED_VALUES:,} values or {FILE_BYTES // _MIB} MiB"
)


def is_too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _depth in range(DEPTH):
        level = [
            inner
            for outer in level
            for inner in (outer.values() if isinstance(outer, dict) else outer)
            if isinstance(inner, (dict, list))
        ]
        if not level:
            return False
    return True


def excess(obj: Any) -> str | None:
    """Say which limit an object is past. Ask before anything that walks it by recursion."""
    if is_too_deep(obj):
        return TOO_DEEP
    text = json.dumps(obj, ensure_ascii=False, separators=(",", ":"), default=str)
    return OBJECT_TOO_LARGE if len(text.encode(errors="replace")) > OBJECT_BYTES else None
