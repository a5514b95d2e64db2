"""`trimtab sandbox`."""

import shlex
from pathlib import Path

import click

from trimtab.tools.sandbox import Sandbox, default_directory

_directory = click.option(
    "--directory",
    type=click.Path(file_okay=False, path_type=Path),
    default=default_directory,
    envvar="TRIMTAB_SANDBOX",
    show_envvar=True,
    help="Where the sandbox keeps its state. Each folder is a sandbox of its own.",
)


@click.group()
def sandbox() -> None:
    """Run a real Kubernetes control plane on loopback, without Docker or root."""


@sandbox.command()
@_directory
@click.option(
    "--simulate-pods",
    is_flag=True,
    help="Report pods as running, Jobs as complete and claims as bound. No container runs.",
)
def up(directory: Path, simulate_pods: bool) -> None:
    """Start the sandbox, unless it is up."""
    box = Sandbox(directory, simulate_pods=simulate_pods)
    box.up()
    option = (
        "" if directory == default_directory() else f" --directory {shlex.quote(str(directory))}"
    )
    click.echo(f"The sandbox is up at {box.server}. To use it in this shell:", err=True)
    click.echo(f'  eval "$(trimtab sandbox env{option})"', err=True)


@sandbox.command()
@_directory
def env(directory: Path) -> None:
    """Print shell commands that point kubectl, Ansible and Trimtab at the sandbox."""
    for name, value in Sandbox(directory).environment().items():
        click.echo(f"export {name}={shlex.quote(value)}")


@sandbox.command()
@_directory
def down(directory: Path) -> None:
    """Stop the sandbox and delete all that it stored."""
    Sandbox(directory).down()
