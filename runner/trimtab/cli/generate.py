"""`trimtab generate`."""

from pathlib import Path

import click

from trimtab.cli.authoring import folder_argument, read_project, report, warn
from trimtab.tools.check.reading import errors_among, inside, refuse
from trimtab.tools.editing.changes import Changes
from trimtab.tools.generate import project


@click.command()
@folder_argument
@click.option("--check", is_flag=True, help="Write nothing, and exit 1 if a file is stale.")
@click.option("--force", is_flag=True, help="Overwrite edits to the generated fields.")
@click.pass_context
def generate(context: click.Context, folder: Path, check: bool, force: bool) -> None:
    """Write each CRD's spec schema from its role's meta/argument_specs.yml."""
    with inside(folder):
        changes = Changes()
        findings = project.generate(read_project(folder), changes, force=force)
        refuse(errors_among(findings))
        warn(folder, findings)
        changed = changes.paths if check else changes.write()
    if not changed:
        click.echo("Nothing to change.", err=True)
    elif check:
        for path in changed:
            click.echo(f"{click.format_filename(folder / path)} is stale. Run `trimtab generate`.")
        context.exit(1)
    else:
        report(folder, changed)
