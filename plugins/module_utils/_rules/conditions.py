# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What holds for a status condition, whether the runner or a role writes it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .objects import Object, dig


def listed(status: Any) -> list[Any]:
    """Return a copy of the conditions. A schema may allow anything in their place."""
    conditions = dig(status, "conditions")
    return list(conditions) if isinstance(conditions, list) else []


def find(conditions: list[Any], type_: str) -> Object:
    """Return the condition of a type, or an empty mapping."""
    return next((c for c in conditions if isinstance(c, dict) and c.get("type") == type_), {})


def condition(obj: Mapping[str, Any], type_: str) -> Object:
    return find(listed(obj.get("status")), type_)


def stamps(old: Object, status: str, generation: int | None, now: str) -> Object:
    """Return the fields that date a condition. Its time moves only when its status does."""
    since = old.get("lastTransitionTime") if old.get("status") == status else None
    observed = {"observedGeneration": generation} if generation else {}
    return {"lastTransitionTime": since or now, **observed}
