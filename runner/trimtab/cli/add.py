"""`trimtab add`."""

from pathlib import Path

import click

from trimtab.cli.authoring import folder_argument, read_project, report, warn
from trimtab.cli.options import kind_options
from trimtab.tools.add.kind import add_kind
from trimtab.tools.check.reading import errors_among, inside, refuse
from trimtab.tools.editing.changes import Changes


@click.command()
@folder_argument
@click.option("--kind", required=True, help="The custom resource's kind, such as Backup.")
@kind_options
@click.option("--role", default="", help="Its role, used as it is if it exists. [default: new]")
def add(folder: Path, **chosen: str) -> None:
    """Add a kind to the project in FOLDER: role, CRD, watch, rights, sample and test."""
    with inside(folder):
        changes = Changes()
        findings = add_kind(read_project(folder), changes, **chosen)
        refuse(errors_among(findings))
        changed = changes.write("Move them, or choose another kind.")
        warn(folder, findings)
    report(folder, changed)
