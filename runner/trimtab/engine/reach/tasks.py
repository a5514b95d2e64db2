"""Has the witness admit each task before its action runs."""

import functools
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError
from ansible.executor.task_executor import TaskExecutor
from ansible.plugins import loader as loaders
from ansible.vars.manager import VariableManager

from trimtab.engine.patching import around
from trimtab.engine.reach.witness import Refused, name_of, name_of_code, witness
from trimtab.model.reach.tasks import IN_THE_PLAY, Call, of_manifests, of_task


def install() -> None:
    around(VariableManager, "get_vars")(_note_task)
    around(TaskExecutor, "_get_action_handler_with_module_context")(_watch_action)


def _note_task(original: Any, manager: Any, *args: Any, **options: Any) -> Any:
    """Ansible asks for a task's variables before it evaluates anything of the task."""
    if (task := options.get("task")) is not None:
        witness.task.name = str(task.name or task.action)
    return original(manager, *args, **options)


def _watch_action(original: Any, executor: Any, *args: Any, **options: Any) -> Any:
    handler, module = original(executor, *args, **options)
    if witness.is_on:
        handler.run = functools.partial(_run_action, handler, handler.run)
    return handler, module


def _run_action(handler: Any, run: Any, *args: Any, **options: Any) -> Any:
    _skip_stackwalk = True
    task, environment = handler._task, dict[str, Any]()
    witness.task.name = str(task.name or task.action)
    if any(task.environment or ()):
        with suppress(AnsibleError):  # the action will meet the same, if it needs them
            handler._compute_environment_string(environment)
    call = Call(
        action=(action := name_of(handler)),
        module="" if action in IN_THE_PLAY else _module_of(task),
        arguments=task.args,
        connection=name_of(handler._connection),
        environment=environment,
        becomes=bool(handler._connection.become),
        is_async=bool(task.async_val),
        is_registered=bool(task.register),
    )
    if call.module in witness.refusal.muted:
        return {"changed": False}
    try:
        _admit_task(handler, call)
    except Refused as refusal:
        return {"changed": False, "skipped": True, "skip_reason": str(refusal)}
    try:
        return run(*args, **options)
    finally:
        if folder := getattr(handler, "source_dir", None):  # `include_vars` walks it by itself
            witness.reads(folder)


def _module_of(task: Any) -> str:
    found = loaders.module_loader.find_plugin_with_context(
        task.action, collection_list=task.collections
    )
    return name_of_code(found.plugin_resolved_path)


def _admit_task(handler: Any, call: Call) -> None:
    use = of_task(call, os.environ)
    witness.admit(use._replace(paths=[_find(handler, each) for each in use.paths]))
    for path in (_find(handler, each) for each in use.manifests):
        witness.reads(path)
        if rendering := of_manifests(call.module, set(_file_names(path))):
            witness.reaches(rendering)


def _find(handler: Any, given: str) -> str:
    path = os.path.expandvars(given)
    witness.reads(beside_playbook := handler._loader.path_dwim(path))
    if not Path(beside_playbook).exists():
        with suppress(AnsibleError):
            return str(handler._find_needle("files", path))
    return str(beside_playbook)


def _file_names(path: str) -> Iterator[str]:
    yield Path(path).name
    for _, _, names in os.walk(path, followlinks=True):
        yield from names
