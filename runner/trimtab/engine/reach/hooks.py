"""Puts the witness in front of each way by which a play calls a plugin or reads a file."""

from typing import Any

from ansible.cli import CLI

from trimtab.engine.patching import around
from trimtab.engine.reach import files, plugins, tasks, variables
from trimtab.engine.reach.witness import witness


def install() -> None:
    around(CLI, "run")(_begin)
    for hooks in (tasks, plugins, variables, files):
        hooks.install()


def _begin(original: Any, cli: Any) -> Any:
    result = original(cli)  # which parses the command line, and no more
    witness.begin()
    return result
