"""Copies tasks, blocks and parsed text without the generic machinery of the `copy` module.

Every include copies the tasks around it, with all their parents, and each has about 50 fields.
Safe because the copies are equal to Ansible's: only values that cannot change are shared.
"""

import copy
import functools
from typing import Any

from ansible.playbook import base

from trimtab.engine.warm.accelerators.patching import CORE

_UNCHANGING = {type(None), bool, int, float, str, type(base.Sentinel)}
_CARRIED = ("_loader", "_variable_manager", "_origin", "_validated", "_finalized", "_uuid", "_ds")


def install() -> None:
    base.FieldAttributeBase.copy = _copy
    if CORE < (2, 19):
        from ansible.parsing.yaml.objects import AnsibleUnicode

        _UNCHANGING.add(AnsibleUnicode)
        AnsibleUnicode.__deepcopy__ = lambda text, _memo: text


def _copy(original: Any) -> Any:
    try:
        twin = type(original)()
    except RecursionError as error:
        raise base.AnsibleError(
            "Exceeded maximum object depth. This may have been caused by excessive role recursion."
        ) from error
    source, target = vars(original), vars(twin)
    for slot, slots_written in _slots(type(original)):  # type: ignore[arg-type]
        value = source.get(slot, base.Sentinel)
        if type(value) not in _UNCHANGING:
            value = copy.copy(value)
        for written in slots_written:
            target[written] = value
    for name in _CARRIED:
        if name in source:
            target[name] = source[name]
    return twin


@functools.cache
def _slots(kind: Any) -> list[tuple[str, list[str]]]:
    """For each field, where its value is read from and where its descriptor would write it."""
    return [
        (f"_{name}", [f"_{each}" for each in (field.name, field.alias) if each])
        for name, field in kind.fattributes.items()
    ]
