# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Label selectors: what the API server takes for one, and which labels it then selects."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

_NAME = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_DNS_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
QUALIFIED_NAME = re.compile(rf"(?:(?=[^/]{{1,253}}/){_DNS_LABEL}(?:\.{_DNS_LABEL})*/)?{_NAME}")
_VALUE = re.compile(f"(?:{_NAME})?")

_SPACE = " \t\r\n"
_GAP = f"[{_SPACE}]*+"
_LETTER = f"[^{_SPACE}!=<>,()]"
_TERM = re.compile(
    rf"""(?: ! {_GAP} (?P<absent>{_LETTER}++)
           | (?P<key>{_LETTER}++) {_GAP}
             (?: (?P<sign>!=|==|[=<>]) {_GAP} (?P<value>{_LETTER}*+)
               | (?P<word>in|notin) {_GAP} \( (?P<values>[^()]*+) \) )?
         ) {_GAP} (?: , {_GAP} (?!\Z) | \Z )""",
    re.VERBOSE,
)
_OPERATORS = {
    **dict.fromkeys(("=", "==", "in"), "In"),
    **dict.fromkeys(("!=", "notin"), "NotIn"),
    ">": "Gt",
    "<": "Lt",
}


@dataclass(frozen=True)
class Requirement:
    """One entry of `matchExpressions`. Only `checked` says whether it is valid."""

    key: str
    operator: str
    values: tuple[str, ...] = ()

    def checked(self) -> Self:
        if not QUALIFIED_NAME.fullmatch(self.key):
            raise ValueError(f"{self.key!r} is not a label name. Write one like example.com/tier")
        for value in self.values:
            if not _VALUE.fullmatch(value):
                raise ValueError(
                    f"{value!r} is not a label value. Use up to 63 letters, digits, -, _ and ."
                )
        if bool(self.values) == (self.operator in ("Exists", "DoesNotExist")):
            rule = "takes no values" if self.values else "needs at least one value"
            raise ValueError(f"the operator {self.operator} {rule}")
        if self.operator in ("Gt", "Lt") and self._bound is None:
            raise ValueError(f"the operator {self.operator} needs one whole number")
        return self

    def matches(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        if self.operator in ("In", "NotIn"):
            return (value in self.values) == (self.operator == "In")
        if self.operator in ("Gt", "Lt"):
            if (number := _int64(value)) is None or (bound := self._bound) is None:
                return False
            return number > bound if self.operator == "Gt" else number < bound
        return (value is not None) == (self.operator == "Exists")

    @property
    def _bound(self) -> int | None:
        return _int64(self.values[0]) if len(self.values) == 1 else None

    def __str__(self) -> str:
        if self.operator in ("Gt", "Lt"):
            return f"{self.key}{'>' if self.operator == 'Gt' else '<'}{self.values[0]}"
        if self.values:
            return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"
        return self.key if self.operator == "Exists" else f"!{self.key}"


@dataclass(frozen=True)
class Selector:
    """With no requirements it matches everything."""

    requirements: tuple[Requirement, ...] = ()

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a selector as a URL spells it. Raise ValueError where the server answers 400."""
        requirements, position, text = [], 0, text.strip(_SPACE)
        while position < len(text):
            if not (term := _TERM.match(text, position)):
                raise ValueError(f"{text!r} is not a label selector")
            requirements.append(_requirement(term).checked())
            position = term.end()
        return cls(tuple(requirements))

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(requirement.matches(labels) for requirement in self.requirements)

    @property
    def canonical(self) -> str:
        """The same text whatever the order of the requirements and of their values."""
        tidied = (replace(each, values=tuple(sorted(each.values))) for each in self.requirements)
        return ",".join(sorted(map(str, tidied)))

    def __str__(self) -> str:
        return ",".join(map(str, self.requirements))


def _requirement(term: re.Match[str]) -> Requirement:
    if term["absent"]:
        return Requirement(term["absent"], "DoesNotExist")
    if not (comparison := term["sign"] or term["word"]):
        return Requirement(term["key"], "Exists")
    values = [each.strip(_SPACE) for each in (term["value"] or term["values"] or "").split(",")]
    # The server reads doubled commas in pairs, and wants something after the last pair.
    listing = ",".join(values)
    if (commas := len(listing) - len(listing.rstrip(","))) and commas % 2 == 0:
        raise ValueError(f"{term[0]!r} has a comma too many")
    return Requirement(term["key"], _OPERATORS[comparison], tuple(values))


def _int64(text: object) -> int | None:
    digits = re.fullmatch(r"[-+]?[0-9]{1,63}", str(text))
    return int(digits[0]) if digits and abs(int(digits[0])) < 2**63 else None
