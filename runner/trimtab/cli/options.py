"""Options that mean the same in several commands."""

from collections.abc import Callable
from typing import Any

import click

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.times import parse_duration
from trimtab.cli.go_flags import words

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

DURATION: dict[str, Any] = {"type": parse_duration, "metavar": "DURATION"}


def together(*options: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


ansible_options = together(
    click.option("--engine", type=click.Choice(["warm", "cold"]), help="[default: warm]"),
    click.option(
        "--ansible-verbosity", type=click.IntRange(0, 7), help="Count of -v. [default: 2]"
    ),
    click.option("--ansible-roles-path", metavar="PATHS", help="Overrides ANSIBLE_ROLES_PATH."),
    click.option(
        "--ansible-collections-path", metavar="PATHS", help="Overrides ANSIBLE_COLLECTIONS_PATH."
    ),
    click.option("--ansible-args", type=words, help="More arguments for ansible-playbook."),
)
kind_options = together(
    click.option("--group", required=True, help="Its API group, such as apps.example.com."),
    click.option("--version", default="v1alpha1", show_default=True, help="Its API version."),
    click.option(
        "--plural", default="", help="Its name in URLs and RBAC. [default: from the kind]"
    ),
)
