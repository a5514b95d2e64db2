"""The versions of a kind, and the owner references that name another than the one in use."""

import re
from collections.abc import Mapping
from typing import Any

from trimtab.model.objects import GVK, Object
from trimtab.model.ownership import references

_VERSION = re.compile(r"v([0-9]{1,9})(?:(alpha|beta)([0-9]{1,9}))?")
_MATURITY = {"alpha": 1, "beta": 2, None: 3}


def rank(version: str) -> tuple[int, int, int]:
    """Order versions as Kubernetes does. Those that are not of its form all come last."""
    if not (found := _VERSION.fullmatch(version)):
        return 0, 0, 0
    return _MATURITY[found[2]], int(found[1]), int(found[3] or 0)


def in_other_version(obj: Mapping[str, Any], gvk: GVK) -> list[Object]:
    """Return the object's references to owners of this kind that name another version."""
    return [
        each
        for each in references(obj)
        if (named := GVK.parse(each["apiVersion"], each["kind"])) != gvk
        and named.group_kind == gvk.group_kind
    ]
