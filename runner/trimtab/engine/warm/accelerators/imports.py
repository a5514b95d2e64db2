"""Imports, once, the libraries that most runs would each import.

Safe because only libraries stay loaded. A plugin of Ansible's is loaded to pull in what it needs
and then forgotten, since a user's plugin of the same name must still be able to replace it.
"""

import contextlib
import importlib
import sys

_LIBRARIES = (
    "ansible.executor.task_executor",
    "ansible.module_utils._internal._ansiballz._loader",
    "ansible.module_utils.basic",
    "ansible.module_utils.common.dict_transformations",
    "ansible.module_utils.urls",
    "ansible.playbook.handler_task_include",
    "ansible.playbook.included_file",
    "ansible.playbook.role_include",
    "ansible.plugins.action",
    "ansible.plugins.cache",
    "ansible.plugins.callback",
    "ansible.plugins.connection",
    "ansible.plugins.filter",
    "ansible.plugins.inventory",
    "ansible.plugins.lookup",
    "ansible.plugins.shell",
    "ansible.plugins.strategy",
    "ansible.plugins.test",
    "ansible.plugins.vars",
    "jmespath",
    "jsonpatch",
    "kubernetes",
    "kubernetes.dynamic",
    "multiprocessing.popen_fork",
    "multiprocessing.shared_memory",
    "multiprocessing.synchronize",
    "netrc",
    "runpy",
)
_PLUGINS = (
    "callback.default",
    "callback.junit",
    "connection.local",
    "filter.core",
    "filter.encryption",
    "filter.mathstuff",
    "filter.urls",
    "inventory.ini",
    "inventory.script",
    "inventory.toml",
    "lookup.password",
    "test.core",
)


def install() -> None:
    for name in _LIBRARIES:
        with contextlib.suppress(ImportError):
            importlib.import_module(name)
    for name in _PLUGINS:
        package, _, leaf = f"ansible.plugins.{name}".rpartition(".")
        if f"{package}.{leaf}" not in sys.modules:
            with contextlib.suppress(ImportError):
                importlib.import_module(f"{package}.{leaf}")
                del sys.modules[f"{package}.{leaf}"]
                delattr(sys.modules[package], leaf)
