"""Tells the witness of gathered facts and of the other variables that differ from run to run."""

from typing import Any

from ansible.template import Templar
from ansible.vars.manager import VariableManager
from jinja2.runtime import Context

from trimtab.engine.patching import CORE, around
from trimtab.engine.reach.witness import announced, witness
from trimtab.model import reach

_NOTABLE = {*reach.GLOBALS, *reach.VARIABLES}


def install() -> None:
    around(VariableManager, "set_host_facts")(_note_facts)
    around(Context, "resolve_or_missing")(_read_name)


def _note_facts(original: Any, manager: Any, host: Any, facts: Any) -> Any:
    if reach.are_gathered(facts):
        if CORE < (2, 19) and not witness.facts:
            around(Templar, "template")(_read_bare_name)
        witness.facts.update(facts, reach.HOLDERS_OF_FACTS)
    return original(manager, host, facts)


def _read_bare_name(original: Any, templar: Any, variable: Any, *args: Any, **options: Any) -> Any:
    """2.18 gives the number in `{{ name }}` without asking Jinja."""
    if isinstance(variable, str) and variable.startswith("{{"):
        read_variable(variable.strip("{} \n"))
    return original(templar, variable, *args, **options)


def _read_name(original: Any, context: Any, name: str) -> Any:
    value = original(context, name)
    if name in _NOTABLE or name in witness.facts:
        if name in reach.GLOBALS:
            return announced(reach.GLOBALS[name], value) if callable(value) else value
        read_variable(name)
    return value


def read_variable(name: str) -> None:
    if name in witness.facts:
        witness.reaches(reach.of_fact(name))
    elif name in reach.VARIABLES:
        witness.reaches(reach.VARIABLES[name])
