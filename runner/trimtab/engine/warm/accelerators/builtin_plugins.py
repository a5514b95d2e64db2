"""Imports, once, the plugins of ansible-core that nearly every run loads, and puts them aside.

Safe because Ansible still searches for each plugin, and gets the module from here only when it asks
for that very name and file. So a user's plugin of the same name replaces it as usual.
"""

import contextlib
import importlib
import sys
from types import ModuleType
from typing import Any

from ansible.plugins.loader import PluginLoader

from trimtab.engine.patching import CORE, around

_PLUGINS = {
    "become": "runas su sudo",
    "cache": "jsonfile",
    "callback": "default junit minimal oneline",
    "connection": "local paramiko_ssh psrp ssh winrm",
    "inventory": "auto host_list ini script toml yaml",
    "shell": "cmd powershell sh",
    "strategy": "linear",
    "vars": "host_group_vars",
    # Ansible asks for these under other names, so only the libraries that they import are gained.
    "filter": "core encryption mathstuff urls",
    "lookup": "password",
    "test": "core",
}

_aside: dict[tuple[str, str | None], ModuleType] = {}


def install() -> None:
    names = [
        f"ansible.plugins.{kind}.{leaf}"
        for kind, leaves in _PLUGINS.items()
        for leaf in leaves.split()
    ]
    absent = [name for name in names if name not in sys.modules]
    for name in absent:
        with contextlib.suppress(ImportError):  # not every version has every plugin
            importlib.import_module(name)
    for name in absent:
        if module := sys.modules.pop(name, None):
            package, _, leaf = name.rpartition(".")
            delattr(sys.modules[package], leaf)
            _aside[name, module.__file__] = module
    around(PluginLoader, "_load_module_source")(_load if CORE >= (2, 19) else _load_by_short_name)


def _load(original: Any, loader: Any, *, python_module_name: str, path: str) -> Any:
    _hand_over(python_module_name, path)
    return original(loader, python_module_name=python_module_name, path=path)


def _load_by_short_name(original: Any, loader: Any, name: str, path: str) -> Any:
    _hand_over(f"{loader.package}.{name}", path)
    return original(loader, name, path)


def _hand_over(name: str, path: str) -> None:
    if module := _aside.pop((name, path), None):
        sys.modules.setdefault(name, module)
