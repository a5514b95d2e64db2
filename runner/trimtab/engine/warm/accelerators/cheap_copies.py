"""Copies tasks, blocks and parsed text without the generic machinery of the `copy` module.

Every include copies the tasks around it, with all their parents, and each has about 50 fields.
Safe because the copies are equal to Ansible's: only values that cannot change are shared.
"""

import copy
from typing import Any

from ansible.playbook import base

from trimtab.engine.patching import CORE

_UNCHANGING = {type(None), bool, int, float, str}
_CARRIED = {"_loader", "_variable_manager", "_origin", "_validated", "_finalized", "_uuid", "_ds"}

_blanks: dict[type, dict[str, Any]] = {}


def install() -> None:
    base.FieldAttributeBase.copy = _copy
    if CORE < (2, 19):
        from ansible.parsing.yaml.objects import AnsibleUnicode
        from ansible.utils.unsafe_proxy import AnsibleUnsafeText

        for kind in (AnsibleUnicode, AnsibleUnsafeText):
            _UNCHANGING.add(kind)
            kind.__deepcopy__ = lambda text, _memo: text


def _copy(original: Any) -> Any:
    try:
        twin = type(original)()
    except RecursionError as error:
        raise base.AnsibleError(
            "Exceeded maximum object depth. This may have been caused by excessive role recursion."
        ) from error
    blank, unset = _unset_fields(type(original)), base.Sentinel
    source, target = vars(original), vars(twin)
    target.update(blank)
    for name, value in source.items():
        if value is unset:
            continue
        if name in blank:
            target[name] = value if type(value) in _UNCHANGING else copy.copy(value)
        elif name in _CARRIED:
            target[name] = value
    return twin


def _unset_fields(kind: Any) -> dict[str, Any]:
    if kind not in _blanks:
        _blanks[kind] = {f"_{name}": base.Sentinel for name in kind.fattributes}
    return _blanks[kind]
