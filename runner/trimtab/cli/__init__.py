"""The `trimtab` command, and its `ansible-operator` guise."""

import importlib
import sys
from typing import NoReturn

import click

from trimtab.errors import TrimtabError
from trimtab.system.importing import loading_for_good

# Each is `trimtab.cli.<name>:<name>`. Loading only the one in use keeps the runner small.
_COMMANDS = (
    "add",
    "check",
    "generate",
    "get",
    "init",
    "logs",
    "package",
    "pause",
    "plan",
    "reconcile",
    "resume",
    "run",
    "sandbox",
    "version",
    "why",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        with loading_for_good():
            module = importlib.import_module(f"{__name__}.{cmd_name}")
        command: click.Command = getattr(module, cmd_name)
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
def trimtab() -> None:
    """Turn Ansible roles into a Kubernetes operator."""


def main() -> NoReturn:
    _invoke(prog_name="trimtab")


def ansible_operator_main() -> NoReturn:
    """The same command, under the name that operators' images call."""
    _invoke(prog_name="ansible-operator")


def _invoke(prog_name: str) -> NoReturn:
    # Every error exits 1, as kubectl and ansible-operator do; click would use 2 for some.
    try:
        sys.exit(trimtab.main(prog_name=prog_name, standalone_mode=False))
    except click.ClickException as error:
        error.show()
    except TrimtabError as error:
        click.echo(f"Error: {error}", err=True)
    except click.Abort:
        sys.exit(130)
    sys.exit(1)
