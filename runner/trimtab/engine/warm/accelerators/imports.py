"""Imports, once, the libraries that most runs would each import. No plugin is taken from here."""

import contextlib
import importlib

from trimtab.engine.patching import CORE

_LIBRARIES = (
    "ansible.executor.task_executor",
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
    "kubernetes",
    "kubernetes.dynamic",
    "multiprocessing.popen_fork",
    "multiprocessing.shared_memory",
    "multiprocessing.synchronize",
    "netrc",
    "runpy",
    "trimtab.engine.callback.trimtab_rescues",  # for what it loads; Ansible loads its own copy
    "trimtab.engine.callback.trimtab_secrets",
)
_IF_INSTALLED = ("jmespath", "jsonpatch")


def install() -> None:
    for name in _LIBRARIES:
        importlib.import_module(name)
    if CORE >= (2, 19):
        importlib.import_module("ansible.module_utils._internal._ansiballz._loader")
    for name in _IF_INSTALLED:
        with contextlib.suppress(ImportError):
            importlib.import_module(name)
