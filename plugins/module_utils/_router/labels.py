# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Label selectors, as people type them and as Kubernetes stores them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from .._rules.errors import InputError

_NAME = r"[A-Za-z0-9](?:[-\w.]{0,61}[A-Za-z0-9])?"
_KEY = rf"(?:[a-z0-9](?:[-a-z0-9.]*[a-z0-9])?/)?{_NAME}"
_VALUE = rf"(?:{_NAME})?"
_TERM = re.compile(
    rf"""(?P<absent>!)?\s*(?P<key>{_KEY})
    (?: \s*(?P<sign>==|=|!=)\s*(?P<value>{_VALUE})
      | \s+(?P<word>in|notin)\s*\(\s*(?P<values>{_VALUE}(?:\s*,\s*{_VALUE})*)\s*\) )?""",
    re.ASCII | re.VERBOSE,
)
_OPERATORS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn"}


@dataclass(frozen=True)
class Requirement:
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def holds(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        if self.operator in ("In", "NotIn"):
            return (value in self.values) == (self.operator == "In")
        if self.operator in ("Gt", "Lt"):
            try:
                difference = int(value or "") - int(self.values[0])
            except (IndexError, ValueError):
                return False
            return difference > 0 if self.operator == "Gt" else difference < 0
        return (value is not None) == (self.operator == "Exists")


def as_text(value: Any) -> str:
    """Spell a YAML scalar as Kubernetes and the router expect it: `true`, not `True`."""
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


def selector_text(selector: Any, option: str) -> str:
    """Return a selector that was given as text or as a mapping, once it is known to be valid."""
    if isinstance(selector, Mapping):
        terms = [f"{key}={as_text(value)}" for key, value in selector.items()]
    elif isinstance(selector, str | None):
        terms = _terms(selector or "")
    else:
        raise InputError(f"{option}: {selector!r} is neither a mapping nor text like a=b,c=d")
    for term in terms:
        _requirement(term, option)
    return ",".join(terms)


def parse(selector: str, option: str) -> list[Requirement]:
    return [_requirement(term, option) for term in _terms(selector)]


def node_labels(selector: Any, option: str) -> dict[str, str]:
    """Return the labels that a node selector asks for. It can only test for equality."""
    labels: dict[str, str] = {}
    for term in _terms(selector_text(selector, option)):
        wanted = _requirement(term, option)
        if wanted.operator != "In" or len(wanted.values) != 1:
            raise InputError(
                f"{option}: {term!r} is not key=value. For other tests, put an affinity with edits"
            )
        if labels.setdefault(wanted.key, wanted.values[0]) != wanted.values[0]:
            raise InputError(f"{option}: no node can have two values for {wanted.key}")
    return labels


def matches(requirements: Iterable[Requirement], labels: Mapping[str, str]) -> bool:
    return all(requirement.holds(labels) for requirement in requirements)


def satisfying(requirements: list[Requirement]) -> dict[str, str]:
    """Return labels that the requirements select, if any can."""
    labels = {}
    for wanted in requirements:
        if wanted.operator in ("In", "Exists"):
            same_key = [other for other in requirements if other.key == wanted.key]
            for value in wanted.values or ("canary",):
                if matches(same_key, {wanted.key: value}):
                    labels[wanted.key] = value
    return labels


def _terms(selector: str) -> list[str]:
    terms = re.split(r",(?![^(]*\))", selector)  # commas outside brackets
    return [term.strip() for term in terms if term.strip()]


def _requirement(term: str, option: str) -> Requirement:
    match = _TERM.fullmatch(term)
    operator = match and (match["sign"] or match["word"])
    if not match or (operator and match["absent"]):
        raise InputError(f"{option}: {term!r} is not a label selector such as region=infra")
    if not operator:
        return Requirement(match["key"], "DoesNotExist" if match["absent"] else "Exists")
    values = (match["values"] or match["value"] or "").split(",")
    return Requirement(match["key"], _OPERATORS[operator], tuple(v.strip() for v in values))
