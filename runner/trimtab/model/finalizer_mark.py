"""The mark by which an operator knows a resource that has left its selector.

Operators that split a kind by selector may share a finalizer's name, so the finalizer alone does
not say whose clean-up is due. The mark gives, for each finalizer, the selector of the last
operator that ran the resource.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from trimtab.model.objects import annotations

MARK = "trimtab/finalized-by"


def marks_on(obj: Mapping[str, Any]) -> dict[str, str]:
    with suppress(ValueError, RecursionError):  # anyone may have edited it
        if isinstance(marks := json.loads(annotations(obj).get(MARK, "{}")), dict):
            return marks
    return {}


def marked(obj: Mapping[str, Any], finalizer: str, selector: str) -> dict[str, str]:
    """Return the object's annotations with the mark set."""
    return annotations(obj) | {MARK: json.dumps(marks_on(obj) | {finalizer: selector})}
