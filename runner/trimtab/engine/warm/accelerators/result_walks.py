"""On ansible-core 2.18, walks a task's result without asking abstract classes about each value.

A module searches its result for secrets and for bytes. The play marks it unsafe twice, and strips
it of internal keys several times. A Kubernetes object holds hundreds of values. Safe because only
the exact types that JSON gives are decided here, and any other goes to Ansible's own function.
"""

import contextlib
import json
from typing import Any

from trimtab.engine.patching import CORE

_TEXT = {str}
_SCALARS = {type(None), bool, int, float, str}


def install() -> None:
    if CORE < (2, 19):  # later versions mark what is trusted, and copy results another way
        _speed_up_marking()
        _speed_up_stripping()
        _speed_up_answering()


def _speed_up_marking() -> None:
    from ansible.utils import unsafe_proxy

    original, unsafe_text = unsafe_proxy.wrap_var, unsafe_proxy.AnsibleUnsafeText
    as_they_are = {type(None), bool, int, float, unsafe_text}

    def mark(value: Any) -> Any:
        kind = type(value)
        if kind in as_they_are:
            return value
        if kind is str:
            return unsafe_text(value)
        if kind is dict:
            return {mark(key): mark(item) for key, item in value.items()}
        if kind is list:
            return [mark(item) for item in value]
        return original(value)

    unsafe_proxy.wrap_var = mark  # callers hold the original, which recurses through this name


def _speed_up_stripping() -> None:
    from ansible.utils.unsafe_proxy import AnsibleUnsafeText
    from ansible.vars import clean

    original, containers = clean.strip_internal_keys, (clean.MutableMapping, clean.MutableSequence)
    leaves = {type(None), bool, int, float, str, AnsibleUnsafeText}

    def strip(dirty: Any, exceptions: Any = None) -> Any:
        if type(dirty) is dict:
            for key in [k for k in dirty if isinstance(k, str) and k.startswith("_ansible_")]:
                if key not in (exceptions or ()):
                    del dirty[key]
        elif type(dirty) is not list:
            return original(dirty, exceptions)
        for item in dirty.values() if type(dirty) is dict else dirty:
            if type(item) not in leaves and isinstance(item, containers):
                strip(item, exceptions)
        return dirty

    clean.strip_internal_keys = strip


def _speed_up_answering() -> None:
    from ansible.module_utils import basic

    remove_values, jsonify = basic.remove_values, basic.jsonify

    def without_secrets(value: Any, no_log_strings: Any) -> Any:
        if not no_log_strings:
            with contextlib.suppress(_NotPlain, RecursionError):
                return _plain_copy(value)
        return remove_values(value, no_log_strings)

    def as_json(data: Any, **options: Any) -> Any:
        with contextlib.suppress(_NotPlain, RecursionError):
            return json.dumps(_plain_copy(data), **options)
        return jsonify(data, **options)

    basic.remove_values, basic.jsonify = without_secrets, as_json


class _NotPlain(Exception):
    pass


def _plain_copy(value: Any) -> Any:
    kind = type(value)
    if kind is dict and _TEXT.issuperset(map(type, value)):
        return {k: v if type(v) in _SCALARS else _plain_copy(v) for k, v in value.items()}
    if kind is list:
        return [item if type(item) in _SCALARS else _plain_copy(item) for item in value]
    if kind in _SCALARS:
        return value
    raise _NotPlain
