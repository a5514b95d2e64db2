# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The router's options that are label selectors, as text or as mappings."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from .._rules.errors import InputError
from .._rules.selectors import Requirement, Selector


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
        if len(parse(term, option).requirements) > 1:
            raise _no_selector(term, option)
    return ",".join(terms)


def parse(selector: str, option: str) -> Selector:
    try:
        return Selector.parse(selector)
    except ValueError:
        raise _no_selector(selector, option) from None


def node_labels(selector: Any, option: str) -> dict[str, str]:
    """Return the labels that a node selector asks for. It can only test for equality."""
    labels: dict[str, str] = {}
    for term in _terms(selector_text(selector, option)):
        (wanted,) = parse(term, option).requirements
        if wanted.operator != "In" or len(wanted.values) != 1:
            raise InputError(
                f"{option}: {term!r} is not key=value. For other tests, put an affinity with edits"
            )
        if labels.setdefault(wanted.key, wanted.values[0]) != wanted.values[0]:
            raise InputError(f"{option}: no node can have two values for {wanted.key}")
    return labels


def satisfying(selector: Selector) -> dict[str, str]:
    """Return labels that the selector selects, if any can."""
    labels = {}
    for wanted in selector.requirements:
        same_key = [other for other in selector.requirements if other.key == wanted.key]
        for value in _candidates(wanted):
            if all(each.matches({wanted.key: value}) for each in same_key):
                labels[wanted.key] = value
    return labels


def may_overlap(one: Selector, other: Selector) -> bool:
    both = Selector(one.requirements + other.requirements)
    return both.matches(satisfying(both))


def _candidates(wanted: Requirement) -> tuple[str, ...]:
    if step := {"Gt": 1, "Lt": -1}.get(wanted.operator):
        return (str(abs(int(wanted.values[0]) + step)),)
    return {"In": wanted.values, "Exists": ("canary",)}.get(wanted.operator, ())


def _terms(selector: str) -> list[str]:
    terms = re.split(r",(?![^(]*\))", selector)  # commas outside brackets
    return [term.strip() for term in terms if term.strip()]


def _no_selector(text: str, option: str) -> InputError:
    return InputError(f"{option}: {text!r} is not a label selector such as region=infra")
