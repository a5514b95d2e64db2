"""Remembers the option definitions that Ansible parses out of its own plugins' documentation.

Safe because these are definitions and not values, which are still looked up for each use. Only the
plugins of ansible-core, ansible-runner and the runner count: their fragments change only with an
upgrade.
"""

import pickle
from pathlib import Path
from typing import Any

import ansible
import ansible_runner
from ansible import constants
from ansible.plugins import get_plugin_class
from ansible.plugins.loader import PluginLoader

from trimtab.engine.jobs.layout import CALLBACK_FOLDER
from trimtab.engine.patching import around
from trimtab.engine.warm import memo

_FOLDERS = (
    *(f"{Path(package.__file__).parent}/" for package in (ansible, ansible_runner)),
    f"{CALLBACK_FOLDER}/",
)


def install() -> None:
    around(PluginLoader, "_load_config_defs")(_load_definitions)


def _load_definitions(original: Any, loader: Any, name: str, module: Any, path: str) -> None:
    config = constants.config
    kind = loader.class_name and get_plugin_class(loader.class_name)
    if kind not in constants.CONFIGURABLE_PLUGINS or config.has_configuration_definition(
        kind, name
    ):
        return
    if not path.startswith(_FOLDERS):
        original(loader, name, module, path)
        return
    key = memo.key("options", path, getattr(module, "DOCUMENTATION", ""))
    if memo.get(key):
        if (definitions := memo.unpickled(key)) is not None:
            config.initialize_plugin_configuration_definitions(kind, name, definitions)
        return
    original(loader, name, module, path)
    memo.put(key, pickle.dumps(config._plugins.get(kind, {}).get(name)), unpack_early=True)
