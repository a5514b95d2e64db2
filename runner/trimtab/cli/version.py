"""`trimtab version`."""

import platform
from importlib import metadata

import click


@click.command()
@click.pass_context
def version(context: click.Context) -> None:
    """Print the release, in the form that scripts expect of ansible-operator."""
    facts = {
        "commit": "trimtab",
        "kubernetes version": f"python-client-{metadata.version('kubernetes')}",
        "ansible-core version": metadata.version("ansible-core"),
        "python version": platform.python_version(),
    }
    release = f'{context.find_root().info_name} version: "v{metadata.version("trimtab")}"'
    click.echo(", ".join([release, *(f'{name}: "{value}"' for name, value in facts.items())]))
