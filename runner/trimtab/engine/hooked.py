"""Runs an `ansible-playbook` command line, after `install()` of the modules named before it."""

import importlib
import sys

from trimtab.system.importing import loading_for_good

if __name__ == "__main__":
    _, modules, *sys.argv = sys.argv
    with loading_for_good():
        playbook = importlib.import_module("ansible.cli.playbook")  # first, as the command has it
    for name in modules.split(","):
        importlib.import_module(name).install()
    playbook.main()
