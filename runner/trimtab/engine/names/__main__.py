"""Runs the `ansible-playbook` command line that follows, with the guard installed."""

import importlib
import sys

if __name__ == "__main__":
    del sys.argv[0]
    playbook = importlib.import_module("ansible.cli.playbook")  # first, as the command has it
    importlib.import_module("trimtab.engine.names.guard").install()
    playbook.main()
