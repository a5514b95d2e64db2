"""Tells the witness of gathered facts and of the other variables that differ from run to run."""

from typing import Any

from ansible.template import Templar
from ansible.vars.manager import VariableManager
from jinja2.runtime import Context

from trimtab.engine.patching import CORE, around
from trimtab.engine.reach.witness import announced, witness
from trimtab.model.reach.variables import (
    GLOBALS,
    HOLDERS_OF_FACTS,
    VARIABLES,
    are_gathered,
    of_fact,
)

_NOTABLE = {*GLOBALS, *VARIABLES}


def install() -> None:
    around(VariableManager, "set_host_facts")(_note_facts)
    around(Context, "resolve_or_missing")(_read_name)


def _note_facts(original: Any, manager: Any, host: Any, facts: Any) -> Any:
    if are_gathered(facts):
        if CORE < (2, 19) and not witness.facts:
            around(Templar, "template")(_read_bare_name)
        witness.facts.update(facts, HOLDERS_OF_FACTS)
    return original(manager, host, facts)


def _read_bare_name(original: Any, templar: Any, variable: Any, *args: Any, **options: Any) -> Any:
    """2.18 gives the number in `{{ name }}` without asking Jinja."""
    if isinstance(variable, str) and variable.startswith("{{"):
        read_variable(variable.strip("{} \n"))
    return original(templar, variable, *args, **options)


def _read_name(original: Any, context: Any, name: str) -> Any:
    value = original(context, name)
    if name in _NOTABLE or name in witness.facts:
        if name in GLOBALS:
            return announced(GLOBALS[name], value) if callable(value) else value
        read_variable(name)
    return value


def read_variable(name: str) -> None:
    if name in witness.facts:
        witness.reaches(of_fact(name))
    elif name in VARIABLES:
        witness.reaches(VARIABLES[name])
