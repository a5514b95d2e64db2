"""Finds each filter and test once in a run. For one from a collection, Ansible lists and loads all
of that collection's filters whenever a task names it.

Safe because what was found is dropped whenever Ansible drops its own record of plugin folders.
"""

from typing import Any

from ansible.plugins.loader import Jinja2Loader
from ansible.utils.display import Display

from trimtab.engine.patching import around
from trimtab.engine.warm.accelerators import quiet

_found: dict[tuple[str, str], Any] = {}


def install() -> None:
    around(Jinja2Loader, "get_with_context")(_find)
    around(Jinja2Loader, "_clear_caches")(_forget)


def _find(original: Any, loader: Any, name: str, *args: Any, **options: Any) -> Any:
    if args or options or Display().verbosity > 2:  # from -vvv, Ansible reports each search
        return original(loader, name, *args, **options)
    key = loader.type, name
    if key in _found:
        return _found[key]
    found, was_quiet = quiet.attempt(lambda: original(loader, name))
    if was_quiet:
        _found[key] = found
    return found


def _forget(original: Any, loader: Any) -> None:
    _found.clear()
    original(loader)
