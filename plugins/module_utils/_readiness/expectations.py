# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The option `wait_for`: the user's own word on when objects of a kind are ready."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._rules.errors import InputError
from .._rules.objects import Object, Ref
from .conditions import Conditions
from .state import READY, Patience, Readiness, waiting
from .verdicts import readiness

_STEP = re.compile(r"""\.([\w/-]+)|\[(\d+)\]|\["([^"]+)"\]|\['([^']+)'\]""")
_STATUSES = ("True", "False", "Unknown")


def wait_for_option() -> dict[str, Any]:
    """Return the argument spec of the doc fragment `trimtab.k8s.waiting.conditions`."""
    entry = {
        "kind": {"type": "str", "required": True},
        "api_version": {"type": "str"},
        "name": {"type": "str"},
        "condition": {"type": "str"},
        "status": {"type": "raw"},
        "field": {"type": "str"},
        "value": {"type": "raw"},
    }
    return {"wait_for": {"type": "list", "elements": "dict", "options": entry}}


@dataclass(frozen=True)
class Expectation:
    """One entry of `wait_for`. It has a `condition` or a `field`, and `wanted` is its value."""

    kind: str
    api_version: str
    name: str
    condition: str
    field: str
    wanted: str | None

    @classmethod
    def of(cls, entry: Mapping[str, Any]) -> Expectation:
        kind, condition, field = entry["kind"], entry["condition"] or "", entry["field"] or ""
        wanted = entry["status" if condition else "value"]
        problem = ""
        if bool(condition) == bool(field):
            problem = "give either condition or field"
        elif entry["value" if condition else "status"] is not None:
            problem = "status goes with condition, and value with field"
        elif "=" in condition:
            problem = f"condition: {condition} is no type; give the value in status"
        elif condition:
            wanted = "True" if wanted is None else str(wanted).capitalize()
            problem = "" if wanted in _STATUSES else "status: must be True, False or Unknown"
        elif _STEP.sub("", _rooted(field)):
            problem = f'field: {field} is no path like status.phase or status.nodes[0]["a.b"]'
        elif isinstance(wanted, (dict, list)):
            problem = "value: must be text, a number or a boolean"
        if problem:
            raise InputError(f"wait_for, {kind}: {problem}")
        text = None if wanted is None else _as_text(wanted)
        return cls(kind, entry["api_version"] or "", entry["name"] or "", condition, field, text)

    def covers(self, ref: Ref) -> bool:
        group, kind = ref.group_kind
        in_group = not self.api_version or self.api_version.rpartition("/")[0] == group
        return in_group and kind.lower() == self.kind.lower() and self.name in ("", ref.name)

    def unmet(self, obj: Object) -> str:
        """Say how the object falls short, if it does."""
        return self._unmet_condition(obj) if self.condition else self._unmet_field(obj)

    def _unmet_condition(self, obj: Object) -> str:
        conditions = Conditions(obj)
        alike = (each for each in conditions if each.lower() == self.condition.lower())
        found = conditions[next(alike, self.condition)]
        if found.is_stale:
            return found.objection().message
        is_met = found.status == self.wanted
        return "" if is_met else f"wait_for wants {self.condition}={self.wanted}, and {found}"

    def _unmet_field(self, obj: Object) -> str:
        value: Any = obj
        for step in _STEP.finditer(_rooted(self.field)):
            if isinstance(value, list) and step[2]:
                value = value[int(step[2])] if int(step[2]) < len(value) else None
            else:
                value = value.get("".join(step.groups(""))) if isinstance(value, dict) else None
        if self.wanted is None:
            is_set = value is not False and value not in (None, "", [], {})
            return "" if is_set else f"wait_for wants {self.field} to be set"
        if value is not None and _as_text(value) == self.wanted:
            return ""
        if not _rooted(self.field).startswith(".status."):  # Elsewhere, it may be a secret.
            return f"wait_for wants another value in {self.field}"
        found = "not set" if value is None else _as_text(value)
        return f"wait_for wants {self.field} to be {self.wanted}, and it is {found}"


def by_expectations(expectations: Sequence[Expectation], obj: Object) -> Readiness:
    """Judge by the user's word alone, but do not wait on for what has failed for good."""
    unmet = next(filter(None, (each.unmet(obj) for each in expectations)), "")
    if not unmet:
        return READY
    usual = readiness(obj)
    is_final = usual.ending == "failed" and usual.patience is Patience.NONE
    return usual if is_final else waiting(unmet, "ConditionNotMet")


def _rooted(field: str) -> str:
    return field if field.startswith((".", "[")) else f".{field}"


def _as_text(value: Any) -> str:
    """A template may turn 3 into "3", and true into "True"."""
    text = value if isinstance(value, str) else json.dumps(value)
    return text.capitalize() if text in ("true", "false") else text
