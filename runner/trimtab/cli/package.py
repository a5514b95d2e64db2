"""`trimtab package`."""

import os
from pathlib import Path

import click

from trimtab.cli.authoring import folder_argument, read_project
from trimtab.tools.check.reading import inside
from trimtab.tools.generate.project import has_drifted
from trimtab.tools.package.bundle import bundle_files, remarks_on
from trimtab.tools.package.chart import chart_files
from trimtab.tools.package.narrowing import grant_only, keep_own_rights_at_home
from trimtab.tools.package.output import Output, as_yaml
from trimtab.tools.package.release import Release

_FOLDER = click.Path(file_okay=False, path_type=Path)
_FILE = click.Path(dir_okay=False, path_type=Path)
_EXISTING_FILE = click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path)


@click.command()
@folder_argument
@click.option("--image", required=True, help="The operator's image, with its tag or digest.")
@click.option("--version", required=True, help="A semantic version, such as 1.2.0.")
@click.option("--chart", type=_FOLDER, metavar="DIR", help="Write a Helm chart.")
@click.option("--bundle", type=_FOLDER, metavar="DIR", help="Write an OLM bundle.")
@click.option("--manifests", type=_FILE, help="Write plain manifests.")
@click.option("--rights", type=_EXISTING_FILE, help="Grant these recorded rights instead.")
@click.option("--channel", default="alpha", show_default=True, help="The bundle's channel.")
@click.option("--force", is_flag=True, help="Overwrite files that were edited.")
def package(
    folder: Path,
    image: str,
    version: str,
    chart: Path | None,
    bundle: Path | None,
    manifests: Path | None,
    rights: Path | None,
    channel: str,
    force: bool,
) -> None:
    """Package the operator in FOLDER as a chart, a bundle or manifests, or as several."""
    if not (chart or bundle or manifests):
        raise click.UsageError("Give at least one of --chart, --bundle and --manifests.")
    with inside(folder):
        project = read_project(folder)
        release = Release.of(project, image, version)
        if rights:
            grant_only(release, rights)
        else:
            keep_own_rights_at_home(release)
        chart_content = chart_files(release) if chart else {}
        bundle_content = bundle_files(release, channel) if bundle else {}
        is_stale = has_drifted(project)
    output, remarks = Output(force=force), list(remarks_on(release) if bundle else ())
    with inside(Path()):
        if chart:
            output.add_folder("chart", chart, chart_content)
        if bundle:
            foreign = output.add_folder("bundle", bundle, bundle_content)
            remarks += [f"{path} is in the bundle, but not from the project." for path in foreign]
        if manifests:
            output.add_file("manifests", manifests, as_yaml(release.objects))
        for path in output.write():
            click.echo(
                click.format_filename(path) + ("" if os.path.lexists(path) else " (deleted)")
            )
    if is_stale:
        remarks.append("A CRD differs from its role's argument specs. Run `trimtab generate`.")
    for remark in remarks:
        click.echo(f"Warning: {remark}", err=True)
