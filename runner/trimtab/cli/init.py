"""`trimtab init`."""

import shlex
from pathlib import Path

import click

from trimtab.tools.scaffold import project
from trimtab.tools.scaffold.names import Names


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default=".")
@click.option("--kind", required=True, help="The custom resource's kind, such as Site.")
@click.option("--group", required=True, help="Its API group, such as apps.example.com.")
@click.option("--version", default="v1alpha1", show_default=True, help="Its API version.")
@click.option("--plural", default="", help="Its name in URLs and RBAC. [default: from the kind]")
@click.option("--name", default="", help="The operator's name. [default: <kind>-operator]")
def init(folder: Path, **chosen: str) -> None:
    """Write a new operator project into FOLDER. No file is overwritten."""
    files = project.render(Names.choose(**chosen))
    project.write(folder, files)
    for path in files:
        click.echo(click.format_filename(folder / path))
    click.echo("\nTo test it, with no Docker and no cluster:", err=True)
    if folder != Path():
        place = f"./{folder}" if str(folder).startswith("-") else folder
        click.echo(f"  cd {shlex.quote(click.format_filename(place))}", err=True)
    click.echo("  molecule test", err=True)
