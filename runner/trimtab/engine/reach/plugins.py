"""Has the witness admit lookups, filters, tests, methods and other plugins.

A pure filter or test is left as it is, so most templates pay nothing.
"""

import functools
import os
from collections.abc import Callable
from types import BuiltinMethodType, MethodType, ModuleType
from typing import Any

from ansible.plugins import AnsibleJinja2Plugin
from ansible.plugins import loader as loaders
from jinja2.runtime import Context

from trimtab.engine.patching import around, require
from trimtab.engine.reach.trial import tried
from trimtab.engine.reach.variables import read_variable
from trimtab.engine.reach.witness import announced, name_of, witness
from trimtab.model.reach import Use
from trimtab.model.reach.functions import is_pure, of_function, of_method
from trimtab.model.reach.lookups import of_lookup
from trimtab.model.reach.variables import of_plugin

_ENTRY_POINTS = {"inventory": "parse", "strategy": "run", "vars": "get_vars"}
_OF_JINJA = ("jinja2", "markupsafe", "builtins", "_operator")


def install() -> None:
    around(loaders.lookup_loader, "get_with_context")(_watch_lookup)
    for kind in _ENTRY_POINTS:
        loader = getattr(loaders, f"{kind}_loader")
        around(loader, "get_with_context")(functools.partial(_watch_plugin, kind))
    require(AnsibleJinja2Plugin, "j2_function")
    AnsibleJinja2Plugin.j2_function = property(_watched_function)
    around(Context, "call")(_call_from_template)


def _watch_lookup(original: Any, *args: Any, **options: Any) -> Any:
    found = original(*args, **options)
    if _is_new(lookup := found.object, "run"):
        lookup.run = functools.partial(_run_lookup, name_of(lookup), lookup.run)
    return found


def _run_lookup(name: str, run: Any, /, terms: Any, variables: Any = None, **options: Any) -> Any:
    _skip_stackwalk = True
    witness.admit(of_lookup(name, terms, options, os.environ))
    if name == "ansible.builtin.vars":
        for term in terms:
            read_variable(str(term))
    elif name == "ansible.builtin.fileglob" and any("/" not in str(term) for term in terms):
        for folder in variables.get("ansible_search_path", ()):
            witness.reads(folder)
    return run(terms, variables=variables, **options)


def _watch_plugin(kind: str, original: Any, *args: Any, **options: Any) -> Any:
    found, method = original(*args, **options), _ENTRY_POINTS[kind]
    if _is_new(plugin := found.object, method) and (how := of_plugin(kind, name_of(plugin))):
        setattr(plugin, method, announced(how, getattr(plugin, method)))
    return found


def _is_new(plugin: Any, method: str) -> bool:
    """Whether it is an instance that is yet to be watched. Ansible hands some out again."""
    is_instance = not isinstance(plugin, type) and hasattr(plugin, method)
    return witness.is_on and is_instance and method not in vars(plugin)


def _watched_function(plugin: Any) -> Any:
    if "_watched" not in vars(plugin):
        plugin._watched = _watch_function(plugin, plugin._function)
    return plugin._watched


def _watch_function(plugin: Any, function: Any) -> Any:
    # One file holds many, so the file gives only the collection.
    kind, leaf = plugin.plugin_type, str(plugin.ansible_name).rpartition(".")[2]
    collection = name_of(plugin).rpartition(".")[0]
    if not collection and _comes_with_jinja(plugin, function):
        collection = "jinja2"
    name = f"{collection}.{leaf}" if collection else leaf
    if is_pure(kind, name):
        return function

    @functools.wraps(function)
    def watched(*args: Any, **options: Any) -> Any:
        _skip_stackwalk = True
        use = of_function(kind, name, args, options)
        return _evaluate(use, functools.partial(function, *args, **options))

    return watched


def _call_from_template(
    original: Any, context: Any, function: Any, /, *args: Any, **options: Any
) -> Any:
    _skip_stackwalk = True
    if not (witness.is_on and isinstance(function, MethodType | BuiltinMethodType)):
        return original(context, function, *args, **options)
    use = of_method(_package_of(function.__self__), function.__name__)
    return _evaluate(use, functools.partial(original, context, function, *args, **options))


def _package_of(owner: object) -> str:
    if isinstance(owner, ModuleType):
        return owner.__name__.partition(".")[0]
    return (owner if isinstance(owner, type) else type(owner)).__module__.partition(".")[0]


def _evaluate(use: Use, call: Callable[[], Any]) -> Any:
    _skip_stackwalk = True
    if use.reach and witness.refusal.covers(use.reach, witness.task.name):
        return tried(call, functools.partial(witness.admit, use))
    witness.admit(use)
    return call()


def _comes_with_jinja(plugin: Any, function: Any) -> bool:
    """From 2.19 on, Ansible wraps Jinja's own as plugins."""
    package = str(getattr(function, "__module__", "")).partition(".")[0]
    return package in _OF_JINJA and str(plugin.ansible_name).startswith("ansible.builtin.")
