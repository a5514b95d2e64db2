"""Gives a role the spec's value under a contested name, or fails the task that reads the name.

This runs inside the play's process, and only for a resource that has such a key, or Jinja that must
stay text. It watches what templates read, so Ansible's own use of its variables is undisturbed. The
failure is an error and not an undefined value, which `default` or `is defined` would swallow.
"""

import re
import sys
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import jinja2
from ansible.errors import AnsibleError
from ansible.plugins.loader import lookup_loader
from ansible.vars.hostvars import HostVars, HostVarsVars
from ansible.vars.manager import VariableManager

from trimtab.engine.names.known import CONTESTED, SHADOWED, is_reserved
from trimtab.engine.names.plugins import taken_by_plugins
from trimtab.engine.patching import CORE, around

_TEMPLATING = "ansible.template" if CORE < (2, 19) else "ansible._internal._templating._jinja_bits"
_OWN_PYTHON = re.compile(r"\{\{\s*ansible_playbook_python\s*\}\}")
_ABSENT = object()

_guarded: dict[str, Mapping[str, Any]] = {}


def install() -> None:
    # By then Ansible knows where plugins are, and has not yet read the playbook.
    around(VariableManager, "__init__")(_settle)
    if CORE < (2, 19):
        around(import_module(_TEMPLATING).AnsibleContext, "_is_unsafe")(_holds_text)


def _holds_text(original: Any, context: Any, value: Any) -> bool:
    """Make 2.18 see marked text in keys and behind `hostvars`, or a filter would unmark it."""
    if isinstance(value, dict) and any(original(context, key) for key in value):
        return True
    return isinstance(value, HostVars | HostVarsVars) or original(context, value)


def _settle(original: Any, manager: Any, *args: Any, **options: Any) -> None:
    original(manager, *args, **options)
    if not (contested := manager.extra_vars.pop(CONTESTED, None)):
        return
    open_names = {name for name in contested if name not in SHADOWED and not is_reserved(name)}
    if open_names:
        open_names -= taken_by_plugins(open_names)
    for name, claim in contested.items():
        if name in open_names:
            manager.extra_vars[name] = claim["value"]
        else:
            _guarded[name] = claim
    if _guarded:
        _spell_out_interpreter(manager._inventory)
        _watch_reads()


def _spell_out_interpreter(inventory: Any) -> None:
    """The usual inventory names Python by a template, and that read is not the role's."""
    for entry in (*inventory.hosts.values(), *inventory.groups.values()):
        if _OWN_PYTHON.fullmatch(str(entry.vars.get("ansible_python_interpreter"))):
            entry.set_variable("ansible_python_interpreter", sys.executable)


def _watch_reads() -> None:
    templating = import_module(_TEMPLATING)
    around(templating.AnsibleContext, "resolve_or_missing")(_read_name)
    around(templating.AnsibleEnvironment, "getattr")(_read_member)
    around(templating.AnsibleEnvironment, "getitem")(_read_member)
    for lookup in {lookup_loader.get(n, class_only=True) for n in ("vars", "ansible.builtin.vars")}:
        around(lookup, "run")(_look_up)


def _read_name(original: Any, context: Any, name: str) -> Any:
    return _checked(name, original(context, name))


def _read_member(original: Any, environment: Any, owner: Any, name: Any) -> Any:
    """Cover `vars.name`, `hostvars[host][name]` and their `get`."""
    value = original(environment, owner, name)
    if not (isinstance(name, str) and (name in _guarded or name == "get") and _is_scope(owner)):
        return value
    if name == "get":
        return lambda key, *default: _checked(key, value(key, *default))
    return _checked(name, value)


def _look_up(original: Any, lookup: Any, terms: Any, variables: Any, **options: Any) -> Any:
    for name in terms:
        if isinstance(name, str) and name in _guarded:
            found = original(lookup, [name], variables)[0] if name in variables else _ABSENT
            _checked(name, found)
    return original(lookup, terms, variables, **options)


def _is_scope(value: object) -> bool:
    marks = ("ansible_playbook_python", "playbook_dir")
    return isinstance(value, Mapping) and all(mark in value for mark in marks)


def _checked(name: str, value: Any) -> Any:
    """Let the spec's own value pass: the role may have taken it from the unconverted spec."""
    if (claim := _guarded.get(name)) and not _is_same(value, claim["value"]):
        raise AnsibleError(str(claim["refusal"]))
    return value


def _is_same(value: Any, given: Any) -> bool:
    if isinstance(value, jinja2.Undefined):
        return False
    # On 2.18 a number becomes text on its way through a template.
    return bool(value == given or (isinstance(value, str) and value == str(given)))
