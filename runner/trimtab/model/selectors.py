"""Label selectors, as `watches.yaml` structures them and as URLs spell them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, Self

Operator = Literal["In", "NotIn", "Exists", "DoesNotExist"]

_NAME = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
QUALIFIED_NAME = re.compile(rf"(?:[a-z0-9](?:[-a-z0-9.]{{0,251}}[a-z0-9])?/)?{_NAME}")
_VALUE = re.compile(f"(?:{_NAME})?")
_TERM = re.compile(
    r"\s*(?P<absent>!)?\s*(?P<key>[^\s!=,()]+)\s*"
    r"(?:(?P<sign>!=|==?)(?P<value>[^,]*)|(?P<word>in|notin)\s*\((?P<values>[^)]*)\))?\s*(?:,|$)"
)


@dataclass(frozen=True)
class Requirement:
    key: str
    operator: Operator
    values: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not QUALIFIED_NAME.fullmatch(self.key):
            raise ValueError(f"{self.key!r} is not a label name. Write one like example.com/tier")
        for value in self.values:
            if not _VALUE.fullmatch(value):
                raise ValueError(
                    f"{value!r} is not a label value. Use up to 63 letters, digits, -, _ and ."
                )
        if bool(self.values) != (self.operator in ("In", "NotIn")):
            rule = "takes no values" if self.values else "needs at least one value"
            raise ValueError(f"the operator {self.operator} {rule}")

    def matches(self, labels: Mapping[str, str]) -> bool:
        found = labels.get(self.key) in self.values if self.values else self.key in labels
        return found == (self.operator in ("In", "Exists"))

    def __str__(self) -> str:
        if self.values:
            return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"
        return self.key if self.operator == "Exists" else f"!{self.key}"


@dataclass(frozen=True)
class Selector:
    """With no requirements it matches everything."""

    requirements: tuple[Requirement, ...] = ()

    @classmethod
    def parse(cls, text: str) -> Self:
        requirements, position, text = [], 0, text.strip()
        while position < len(text):
            if not (term := _TERM.match(text, position)):
                raise ValueError(f"{text!r} is not a label selector")
            requirements.append(_requirement(term))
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
    if not (comparison := term["sign"] or term["word"]):
        return Requirement(term["key"], "DoesNotExist" if term["absent"] else "Exists")
    values = tuple(value.strip() for value in (term["value"] or term["values"] or "").split(","))
    return Requirement(term["key"], "NotIn" if comparison in ("!=", "notin") else "In", values)
