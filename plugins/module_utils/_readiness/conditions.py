# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Status conditions, and what each one means by its name.

Kubernetes fixes no vocabulary, and `True` is good news for `Healthy` but bad for `FetchFailed`.
A condition whose name says nothing about health, such as `Upgradeable`, decides nothing.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from typing import Any

from .._rules.objects import Object, dig
from .state import Patience, Readiness, failed, waiting


class Meaning(Enum):
    HEALTH = auto()  # Must be true, whatever else is.
    OUTCOME = auto()  # Speaks for the whole object, unless a HEALTH condition does.
    PART = auto()  # Speaks for a part, such as DatabaseReady.
    FAILURE = auto()
    TROUBLE = auto()  # Bad, but also usual during a start.
    ACTIVITY = auto()
    PAUSE = auto()
    NONE = auto()


# Patterns for a type's words. The first that matches gives the meaning.
_MEANINGS = {
    r"(.* )?(no|not) (.* )?(errors?|failed|failures?|degraded|stalled|conflicts?)": Meaning.PART,
    r"(.* )?(updates?|upgrades?|new version) available|partially ready": Meaning.NONE,
    r"(.* )?(failed|failure|failing|errors?|errored|invalid|stalled|terminal)": Meaning.FAILURE,
    r"(failed|invalid) .*|error occurred|aborted|cancell?ed|denied|rejected": Meaning.FAILURE,
    r"(.* )?(degraded|unhealthy|unavailable|unready|conflicted)": Meaning.TROUBLE,
    r"(.* )?not (ready|available|healthy)": Meaning.TROUBLE,
    r"ready|available|healthy|programmed|accepted|admitted|resolved refs|valid": Meaning.HEALTH,
    r"(resource )?synced|reconciled|reconcile (success|complete)": Meaning.HEALTH,
    r"established|installed|serving": Meaning.HEALTH,
    r"succeeded|success|successful|completed?|finished|done|deployed|bound": Meaning.OUTCOME,
    r"updated|applied|compliant": Meaning.OUTCOME,
    r".* (ready|available|healthy|synced|synchronized|valid)|import success": Meaning.PART,
    r"progressing|reconciling|in progress|updating|upgrading|rolling update": Meaning.ACTIVITY,
    r"creating|installing|provisioning|pending": Meaning.ACTIVITY,
    r"(reconciliation )?paused|suspended|stopped|hibernation|hibernated": Meaning.PAUSE,
}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# Reasons that blame the spec. Others, `ReconcileError` too, are common while a dependency starts.
_REFUSAL = re.compile(
    "Invalid|Unsupported|NotAllowed|NotPermitted|NoMatching|BackendNotFound|Conflict(ed)?$"
)


def words(name: object) -> str:
    """Turn `example.com/PodsReady`, `PODS_READY` and the like into `pods ready`."""
    return " ".join(_WORD.findall(str(name).rpartition("/")[2])).lower()


@lru_cache(maxsize=1024)
def _meaning_of(type_: str) -> Meaning:
    found = (meaning for name, meaning in _MEANINGS.items() if re.fullmatch(name, words(type_)))
    return next(found, Meaning.NONE)


@dataclass(frozen=True)
class Condition:
    type: str
    status: str = "not reported"
    reason: str = ""
    message: str = ""
    is_stale: bool = False
    is_current: bool = False
    """It names the latest generation. One that names none is neither stale nor current."""

    @property
    def is_true(self) -> bool:
        return self.status == "True"

    @property
    def name(self) -> str:
        return words(self.type)

    @property
    def meaning(self) -> Meaning:
        return _meaning_of(self.type)

    def __str__(self) -> str:
        detail = self.message or self.reason
        return f"{self.type} is {self.status}" + (f": {detail}" if detail else "")

    def objection(self) -> Readiness:
        """The verdict on an object that this condition holds back."""
        if self.is_stale:
            return waiting(f"its condition {self.type} describes an earlier change")
        if self.is_true and self.name in ("stalled", "terminal", "ack terminal"):
            return failed(str(self), self.reason, Patience.NONE)
        # Tekton and Knative say Succeeded=Unknown until a run has ended.
        has_lost = self.name == "succeeded" and self.status == "False"
        if has_lost and not re.search("ing$|Progress", self.reason):
            return failed(str(self), self.reason)
        if self.is_true and self.meaning is Meaning.FAILURE:
            return failed(str(self), self.reason)
        is_refused = self.status != "Unknown" and _REFUSAL.search(self.reason)
        patience = Patience.NORMAL if is_refused else Patience.ENDLESS
        return Readiness(False, str(self), self.reason, patience)


class Conditions(dict[str, Condition]):
    """The conditions of an object by type, or those of one `part` of its status."""

    def __init__(self, obj: Object, part: Any = None) -> None:
        listed = dig(obj.get("status") if part is None else part, "conditions")
        generation = dig(obj, "metadata", "generation", default=0)
        # Where the list is a history, the last entry of a type stands.
        for entry in mappings(listed):
            observed = entry.get("observedGeneration")
            dated = observed if isinstance(observed, int) else 0
            self[str(entry.get("type"))] = Condition(
                str(entry.get("type")),
                str(dig(entry, "status", default="Unknown")).capitalize(),
                str(entry.get("reason") or ""),
                str(entry.get("message") or ""),
                is_stale=0 < dated < generation,
                is_current=0 < dated >= generation,
            )

    def __missing__(self, type_: str) -> Condition:
        return Condition(type_)

    def that_mean(self, *meanings: Meaning) -> list[Condition]:
        """Return the conditions with these meanings, in the order of the meanings."""
        return [each for meaning in meanings for each in self.values() if each.meaning is meaning]


def mappings(value: Any) -> list[Mapping[str, Any]]:
    """Return the mappings in a list. A custom status may hold anything in any place."""
    return [each for each in value if isinstance(each, Mapping)] if isinstance(value, list) else []
