"""Keeps what importing a user's plugin does from staying in the play's process.

A guard for `inline_tasks`: ordinarily a worker imports the plugin, and takes the effects with it.
Most kinds of plugin are imported to be called, so the task just forks a little sooner. But Ansible
imports whole folders of filters and tests to find any one of them. That stays in the play unless it
has changed something; then the task forks, and the play undoes the import.
"""

import sys
from types import ModuleType
from typing import Any, NamedTuple

from ansible.plugins.loader import Jinja2Loader, PluginLoader

from trimtab.engine.origins import name_at
from trimtab.engine.patching import around
from trimtab.engine.warm import shared_state
from trimtab.engine.warm.accelerators import known, late_fork
from trimtab.model.plugin_names import is_listed


class _Import(NamedTuple):
    before: shared_state.SharedState
    module: ModuleType
    path: str


_unchecked: list[_Import] = []


def install() -> None:
    around(PluginLoader, "_load_module_source")(_import)
    around(Jinja2Loader, "get_with_context")(_find)


def _import(original: Any, loader: Any, *args: Any, **options: Any) -> Any:
    path, listed = str(options.get("path") or args[-1]), known.PLUGINS.get(loader.type)
    if listed is None or not late_fork.is_inline() or is_listed(name_at(path), listed):
        return original(loader, *args, **options)
    if not isinstance(loader, Jinja2Loader):
        late_fork.step_aside(loader.type)
        return original(loader, *args, **options)
    before = (
        _unchecked[0].before if _unchecked else shared_state.SharedState(shared_state.everything())
    )
    module = original(loader, *args, **options)
    _unchecked.append(_Import(before, module, path))
    return module


def _find(original: Any, loader: Any, *args: Any, **options: Any) -> Any:
    try:
        return original(loader, *args, **options)
    finally:
        if imports := _unchecked.copy():
            _unchecked.clear()
            if imports[0].before.has_changed():
                _leave_to_a_fork(loader, imports)


def _leave_to_a_fork(loader: Any, imports: list[_Import]) -> None:
    try:
        late_fork.step_aside(loader.type)
    except late_fork.ForkFinishedIt:
        imports[0].before.restore()
        for each in imports:
            sys.modules.pop(each.module.__name__, None)
            loader._module_cache.pop(each.path, None)
        loader._clear_caches()
        raise
