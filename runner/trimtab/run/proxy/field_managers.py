"""Keeps an owner that travels inside a server-side apply from becoming the role's own field.

The role's next apply does not name the owner, and the server would then remove it. So the apply
that creates an object is made under an interim manager, whose fields are then split between the
role and the runner. Should that step be cut short, the interim name shows it to the next apply.
"""

import copy
import json
from collections.abc import Iterable

from trimtab.model.objects import Object
from trimtab.model.ownership import OWNER_NAME, OWNER_TYPE

_SUFFIX = "+owner"
_LONGEST_NAME = 128


def interim(manager: str) -> str:
    return manager[: _LONGEST_NAME - len(_SUFFIX)] + _SUFFIX


def split(live: Object, manager: str, runner: str, owner_uids: Iterable[str]) -> Object | None:
    """Return the change that ends the interim, or None if there is none to end."""
    entries = copy.deepcopy(live["metadata"].get("managedFields") or [])
    if not (entry := next((e for e in entries if e.get("manager") == interim(manager)), None)):
        return None
    owners = [f"k:{json.dumps({'uid': uid}, separators=(',', ':'))}" for uid in owner_uids]
    added = {"f:ownerReferences": owners, "f:annotations": [f"f:{OWNER_NAME}", f"f:{OWNER_TYPE}"]}
    theirs, ours = entry["fieldsV1"].pop("f:metadata", {}), {}
    for field, names in added.items():
        if moved := {
            name: theirs[field].pop(name) for name in names if name in theirs.get(field, ())
        }:
            ours[field] = moved
    if left := {field: names for field, names in theirs.items() if names.keys() - {"."}}:
        entry["fieldsV1"]["f:metadata"] = left
    entry["manager"] = manager
    own_entry = entry | {"manager": runner, "operation": "Update", "fieldsV1": {"f:metadata": ours}}
    return {"metadata": {"managedFields": [*entries, own_entry]}}
