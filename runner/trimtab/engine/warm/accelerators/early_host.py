"""Starts the Kubernetes modules' process as soon as the play has parsed a task that needs it.

That process imports them on another core, while the play is still setting itself up. Safe because
Ansible's parser is only watched, and no module is called early. The process gets no task if the
environment has changed since, and declines it if the code has.
"""

from typing import Any

from ansible.playbook.task import Task

from trimtab.engine.patching import CORE, around
from trimtab.engine.warm.accelerators import known, late_fork, module_host

_RESOLVED = "_resolved_action" if CORE >= (2, 19) else "resolved_action"


def install() -> None:
    around(Task, "preprocess_data")(_note_task)


def _note_task(original: Any, task: Any, source: Any) -> Any:
    fields = original(task, source)
    name = getattr(task, _RESOLVED)
    if name in known.RESIDENT_MODULES and task._loader and late_fork.is_the_play():
        collection, _, leaf = name.rpartition(".")
        module = f"ansible_collections.{collection}.plugins.modules.{leaf}"
        module_host.expect(module, str(task._loader.get_basedir()))
    return fields
