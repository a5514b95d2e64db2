# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Work out a resource's next status from what a role asks for, keeping what others wrote."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from .conditions import find, listed, stamps
from .diff import operations
from .errors import InputError
from .objects import Object, dig


def next_status(
    current: Object,
    fields: Object,
    conditions: Sequence[Any],
    *,
    remove_conditions: Collection[str] = (),
    replace: bool = False,
    generation: int | None,
    now: str,
) -> Object:
    """Merge `fields` as a JSON merge patch does, and conditions by their type."""
    fields = dict(fields)
    inline = fields.pop("conditions", None) or []
    if not isinstance(inline, list):
        raise InputError("status.conditions: expected a list")
    status: Object = _merged({} if replace else current, fields)
    merged = [each for each in listed(current) if dig(each, "type") not in remove_conditions]
    for wanted in map(_checked, (*inline, *conditions)):
        old = find(merged, wanted["type"])
        index = merged.index(old) if old else len(merged)
        new = {
            # The standard condition schema requires both.
            "reason": wanted["type"].rpartition("/")[2].replace("-", "").replace(".", ""),
            "message": "",
            **stamps(old, wanted["status"], generation, now),
            **wanted,
        }
        merged[index : index + 1] = [new]
    if merged or "conditions" in current:
        status["conditions"] = merged
    return status


def merge_patch(old: Object, new: Object) -> Object:
    """Return the JSON merge patch from `old` to `new`. It is empty if they are equal."""
    patch: Object = dict.fromkeys(old.keys() - new.keys())
    for key, value in new.items():
        if isinstance(value, dict) and isinstance(old.get(key), dict):
            if inner := merge_patch(old[key], value):
                patch[key] = inner
        elif key not in old or any(operations(old[key], value)):
            patch[key] = value
    return patch


def _merged(base: Any, patch: Any) -> Any:
    if not isinstance(patch, Mapping):
        return patch
    result = dict(base) if isinstance(base, Mapping) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = _merged(result.get(key), value)
    return result


def _checked(condition: Any) -> Object:
    if not isinstance(condition, Mapping) or not isinstance(condition.get("type"), str):
        raise InputError("conditions: each needs a type and a status")
    # YAML reads an unquoted True as a boolean.
    status = str(condition.get("status")).capitalize()
    if status not in ("True", "False", "Unknown"):
        raise InputError(
            f"conditions: the status of {condition['type']} must be True, False or Unknown"
        )
    return {key: value for key, value in condition.items() if value is not None} | {
        "status": status
    }
