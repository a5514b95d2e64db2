"""What the commands that write into a project share."""

from collections.abc import Iterable
from pathlib import Path

import click

from trimtab.cli.check import as_text, parse_run_arguments
from trimtab.tools.check.findings import Finding
from trimtab.tools.check.project import shown
from trimtab.tools.check.reading import Project

folder_argument = click.argument(
    "folder", type=click.Path(exists=True, file_okay=False, path_type=Path), default="."
)


def read_project(folder: Path) -> Project:
    return Project.read(parse_run_arguments, folder)


def warn(folder: Path, findings: Iterable[Finding]) -> None:
    for finding in shown(findings, folder):
        click.echo(as_text(finding), err=True)


def report(folder: Path, paths: Iterable[Path]) -> None:
    for path in paths:
        click.echo(click.format_filename(folder / path))
