"""Puts the witness in front of each way by which a play calls a plugin or reads a file.

A pure filter or test is left as it is, so most templates pay nothing.
"""

import functools
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import BuiltinMethodType, MethodType, ModuleType
from typing import Any

from ansible.cli import CLI
from ansible.errors import AnsibleError
from ansible.executor.task_executor import TaskExecutor
from ansible.module_utils.common.text.converters import to_text
from ansible.parsing.dataloader import DataLoader
from ansible.playbook.role import Role
from ansible.plugins import AnsibleJinja2Plugin
from ansible.plugins import loader as loaders
from ansible.template import Templar
from ansible.vars.manager import VariableManager
from jinja2 import FileSystemLoader
from jinja2.runtime import Context

from trimtab.engine.origins import name_at
from trimtab.engine.patching import CORE, around, require
from trimtab.engine.reach.trial import tried
from trimtab.engine.reach.witness import Refused, Witness
from trimtab.model import reach

_ENTRY_POINTS = {"inventory": "parse", "strategy": "run", "vars": "get_vars"}
_OF_JINJA = ("jinja2", "markupsafe", "builtins", "_operator")
_NOTABLE = {*reach.GLOBALS, *reach.VARIABLES}

_witness = Witness()


def install() -> None:
    around(CLI, "run")(_begin)
    around(VariableManager, "get_vars")(_note_task)
    around(TaskExecutor, "_get_action_handler_with_module_context")(_watch_action)
    around(loaders.lookup_loader, "get_with_context")(_watch_lookup)
    for kind in _ENTRY_POINTS:
        loader = getattr(loaders, f"{kind}_loader")
        around(loader, "get_with_context")(functools.partial(_watch_plugin, kind))
    require(AnsibleJinja2Plugin, "j2_function")
    AnsibleJinja2Plugin.j2_function = property(_watched_function)
    around(Context, "call")(_call_from_template)

    around(VariableManager, "set_host_facts")(_note_facts)
    around(Context, "resolve_or_missing")(_read_name)

    around(Role, "_load_role_data")(_load_role)
    around(DataLoader, "_get_file_contents")(_read_file)
    around(DataLoader, "get_real_file")(_read_file)
    around(DataLoader, "path_dwim_relative_stack")(_search)
    around(FileSystemLoader, "get_source")(_include_template)


def _begin(original: Any, cli: Any) -> Any:
    result = original(cli)  # which parses the command line, and no more
    _witness.begin()
    return result


def _note_task(original: Any, manager: Any, *args: Any, **options: Any) -> Any:
    """Ansible asks for a task's variables before it evaluates anything of the task."""
    if (task := options.get("task")) is not None:
        _witness.task.name = str(task.name or task.action)
    return original(manager, *args, **options)


def _name(plugin: Any) -> str:
    return _name_at(getattr(plugin, "_original_path", None))


def _name_at(path: object) -> str:
    _witness.uses_code_at(str(path or ""))
    return name_at(str(path or ""))


# Tasks.


def _watch_action(original: Any, executor: Any, *args: Any, **options: Any) -> Any:
    handler, module = original(executor, *args, **options)
    if _witness.is_on:
        handler.run = functools.partial(_run_action, handler, handler.run)
    return handler, module


def _run_action(handler: Any, run: Any, *args: Any, **options: Any) -> Any:
    _skip_stackwalk = True
    task, environment = handler._task, dict[str, Any]()
    _witness.task.name = str(task.name or task.action)
    if any(task.environment or ()):
        with suppress(AnsibleError):  # the action will meet the same, if it needs them
            handler._compute_environment_string(environment)
    call = reach.Call(
        action=(action := _name(handler)),
        module="" if action in reach.IN_THE_PLAY else _module_of(task),
        arguments=task.args,
        connection=_name(handler._connection),
        environment=environment,
        becomes=bool(handler._connection.become),
        is_async=bool(task.async_val),
        is_registered=bool(task.register),
    )
    if call.module in _witness.refusal.muted:
        return {"changed": False}
    try:
        _admit_task(handler, call)
    except Refused as refusal:
        return {"changed": False, "skipped": True, "skip_reason": str(refusal)}
    try:
        return run(*args, **options)
    finally:
        if folder := getattr(handler, "source_dir", None):  # `include_vars` walks it by itself
            _witness.reads(folder)


def _module_of(task: Any) -> str:
    found = loaders.module_loader.find_plugin_with_context(
        task.action, collection_list=task.collections
    )
    return _name_at(found.plugin_resolved_path)


def _admit_task(handler: Any, call: reach.Call) -> None:
    use = reach.of_task(call, os.environ)
    _witness.admit(use._replace(paths=[_find(handler, each) for each in use.paths]))
    for path in (_find(handler, each) for each in use.manifests):
        _witness.reads(path)
        if rendering := reach.of_manifests(call.module, set(_file_names(path))):
            _witness.reaches(rendering)


def _find(handler: Any, given: str) -> str:
    path = os.path.expandvars(given)
    _witness.reads(beside_playbook := handler._loader.path_dwim(path))
    if not Path(beside_playbook).exists():
        with suppress(AnsibleError):
            return str(handler._find_needle("files", path))
    return str(beside_playbook)


def _file_names(path: str) -> Iterator[str]:
    yield Path(path).name
    for _, _, names in os.walk(path, followlinks=True):
        yield from names


# Lookups, filters, tests, methods and other plugins.


def _watch_lookup(original: Any, *args: Any, **options: Any) -> Any:
    found = original(*args, **options)
    if _is_new(lookup := found.object, "run"):
        lookup.run = functools.partial(_run_lookup, _name(lookup), lookup.run)
    return found


def _run_lookup(name: str, run: Any, /, terms: Any, variables: Any = None, **options: Any) -> Any:
    _skip_stackwalk = True
    _witness.admit(reach.of_lookup(name, terms, options, os.environ))
    if name == "ansible.builtin.vars":
        for term in terms:
            _read_variable(str(term))
    elif name == "ansible.builtin.fileglob" and any("/" not in str(term) for term in terms):
        for folder in variables.get("ansible_search_path", ()):
            _witness.reads(folder)
    return run(terms, variables=variables, **options)


def _watch_plugin(kind: str, original: Any, *args: Any, **options: Any) -> Any:
    found, method = original(*args, **options), _ENTRY_POINTS[kind]
    if _is_new(plugin := found.object, method) and (how := reach.of_plugin(kind, _name(plugin))):
        setattr(plugin, method, _announced(how, getattr(plugin, method)))
    return found


def _is_new(plugin: Any, method: str) -> bool:
    """Whether it is an instance that is yet to be watched. Ansible hands some out again."""
    is_instance = not isinstance(plugin, type) and hasattr(plugin, method)
    return _witness.is_on and is_instance and method not in vars(plugin)


def _announced(how: reach.Reach, function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def announce(*args: Any, **options: Any) -> Any:
        _witness.reaches(how)
        return function(*args, **options)

    return announce


def _watched_function(plugin: Any) -> Any:
    if "_watched" not in vars(plugin):
        plugin._watched = _watch_function(plugin, plugin._function)
    return plugin._watched


def _watch_function(plugin: Any, function: Any) -> Any:
    # One file holds many, so the file gives only the collection.
    kind, leaf = plugin.plugin_type, str(plugin.ansible_name).rpartition(".")[2]
    collection = _name(plugin).rpartition(".")[0]
    if not collection and _comes_with_jinja(plugin, function):
        collection = "jinja2"
    name = f"{collection}.{leaf}" if collection else leaf
    if reach.is_pure(kind, name):
        return function

    @functools.wraps(function)
    def watched(*args: Any, **options: Any) -> Any:
        _skip_stackwalk = True
        use = reach.of_function(kind, name, args, options)
        return _evaluate(use, functools.partial(function, *args, **options))

    return watched


def _call_from_template(
    original: Any, context: Any, function: Any, /, *args: Any, **options: Any
) -> Any:
    _skip_stackwalk = True
    if not (_witness.is_on and isinstance(function, MethodType | BuiltinMethodType)):
        return original(context, function, *args, **options)
    use = reach.of_method(_package_of(function.__self__), function.__name__)
    return _evaluate(use, functools.partial(original, context, function, *args, **options))


def _package_of(owner: object) -> str:
    if isinstance(owner, ModuleType):
        return owner.__name__.partition(".")[0]
    return (owner if isinstance(owner, type) else type(owner)).__module__.partition(".")[0]


def _evaluate(use: reach.Use, call: Callable[[], Any]) -> Any:
    _skip_stackwalk = True
    if use.reach and _witness.refusal.covers(use.reach, _witness.task.name):
        return tried(call, functools.partial(_witness.admit, use))
    _witness.admit(use)
    return call()


def _comes_with_jinja(plugin: Any, function: Any) -> bool:
    """From 2.19 on, Ansible wraps Jinja's own as plugins."""
    package = str(getattr(function, "__module__", "")).partition(".")[0]
    return package in _OF_JINJA and str(plugin.ansible_name).startswith("ansible.builtin.")


# Variables.


def _note_facts(original: Any, manager: Any, host: Any, facts: Any) -> Any:
    if reach.are_gathered(facts):
        if CORE < (2, 19) and not _witness.facts:
            around(Templar, "template")(_read_bare_name)
        _witness.facts.update(facts, reach.HOLDERS_OF_FACTS)
    return original(manager, host, facts)


def _read_bare_name(original: Any, templar: Any, variable: Any, *args: Any, **options: Any) -> Any:
    """2.18 gives the number in `{{ name }}` without asking Jinja."""
    if isinstance(variable, str) and variable.startswith("{{"):
        _read_variable(variable.strip("{} \n"))
    return original(templar, variable, *args, **options)


def _read_name(original: Any, context: Any, name: str) -> Any:
    value = original(context, name)
    if name in _NOTABLE or name in _witness.facts:
        if name in reach.GLOBALS:
            return _announced(reach.GLOBALS[name], value) if callable(value) else value
        _read_variable(name)
    return value


def _read_variable(name: str) -> None:
    if name in _witness.facts:
        _witness.reaches(reach.of_fact(name))
    elif name in reach.VARIABLES:
        _witness.reaches(reach.VARIABLES[name])


# Files.


def _load_role(original: Any, role: Any, include: Any, *args: Any, **options: Any) -> Any:
    _witness.rely_on([include.get_role_path()])
    return original(role, include, *args, **options)


def _read_file(original: Any, loader: Any, *args: Any, **options: Any) -> Any:
    name = args[0] if args else options.get("file_name") or options.get("file_path")
    if name and isinstance(name, str | bytes):
        _witness.reads(loader.path_dwim(to_text(name)))
    return original(loader, *args, **options)


def _search(
    original: Any, loader: Any, paths: Any, dirname: Any, source: Any, *args: Any, **options: Any
) -> Any:
    """Where a file was looked for in vain counts too, unless it then turned up in a role."""
    found = None
    try:
        found = original(loader, paths, dirname, source, *args, **options)
        return found
    finally:
        given = to_text(source or "")
        if given.startswith(("/", "~")):
            _witness.reads(given)
        elif given and not (found and ".." not in given and _witness.covers(found)):
            for folder in (*paths, loader.get_basedir()):
                _witness.reads(f"{folder}/{dirname or ''}/{given}")
                _witness.reads(f"{folder}/{given}")


def _include_template(original: Any, loader: Any, environment: Any, name: str) -> Any:
    for path in (Path(folder, *name.split("/")) for folder in loader.searchpath):
        _witness.reads(str(path))
        if path.is_file():
            break
    return original(loader, environment, name)
