"""Runs an `ansible-playbook` command line, after `install()` of the modules named before it."""

import importlib
import sys

if __name__ == "__main__":
    _, modules, *sys.argv = sys.argv
    playbook = importlib.import_module("ansible.cli.playbook")  # first, as the command has it
    for name in modules.split(","):
        importlib.import_module(name).install()
    playbook.main()
