"""On ansible-core 2.18, walks a task's result without asking abstract classes about each value.

That version marks every result unsafe twice and strips it of internal keys several times, and a
Kubernetes object holds hundreds of values. Safe because only the exact types that JSON gives are
decided here, and any other value goes to Ansible's own function.
"""

from typing import Any

from trimtab.engine.warm.accelerators.patching import CORE


def install() -> None:
    if CORE < (2, 19):  # later versions mark what is trusted, and copy results another way
        _speed_up_marking()
        _speed_up_stripping()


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
