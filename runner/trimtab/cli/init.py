"""`trimtab init`."""

import shlex
from pathlib import Path

import click

from trimtab.cli.options import kind_options
from trimtab.tools.scaffold import project
from trimtab.tools.scaffold.names import Names


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default=".")
@click.option("--kind", required=True, help="The custom resource's kind, such as Site.")
@kind_options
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
