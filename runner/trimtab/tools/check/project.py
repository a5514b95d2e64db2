"""Runs every check on one project."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from trimtab.config.settings import Settings
from trimtab.tools.check import crds, rbac
from trimtab.tools.check.copying import check_copies
from trimtab.tools.check.findings import Finding, Place
from trimtab.tools.check.history import check_since
from trimtab.tools.check.manifests import Manifests
from trimtab.tools.check.programs import check_programs
from trimtab.tools.check.reading import Project, inside
from trimtab.tools.check.recorded import Record, check_recorded
from trimtab.tools.check.syntax import Syntax
from trimtab.tools.check.tasks import Survey
from trimtab.tools.check.variables import check_variables
from trimtab.tools.check.versions import check_ansible_version
from trimtab.tools.check.watches import Watches
from trimtab.tools.check.workload import Parser, Workload, check_lifetime


def check_project(
    folder: Path,
    parse: Parser,
    *,
    ansible: bool = True,
    since: str | None = None,
    rights: Path | None = None,
) -> list[Finding]:
    """Return the findings in the order of the files, whose paths start with `folder`."""
    record = Record.read(rights) if rights else None
    with inside(folder):
        return shown(_findings(parse, folder, ansible=ansible, since=since, record=record), folder)


def shown(findings: Iterable[Finding], folder: Path) -> list[Finding]:
    """Sort findings about the working directory, which the user knows as `folder`."""
    return sorted(
        {replace(f, place=f.place._replace(file=_shown(f.place.file, folder))) for f in findings}
    )


def _shown(file: Path, folder: Path) -> Path:
    file = Path(os.path.normpath(file.absolute()))
    return folder / file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file


def _findings(
    parse: Parser, folder: Path, *, ansible: bool, since: str | None, record: Record | None
) -> Iterator[Finding]:
    project = Project.read(parse, folder)
    image, manifests, watches = project.image, project.manifests, project.watches
    workload, settings, local = project.workload, project.settings, project.local
    yield from manifests.gaps
    for stage in image.stages:
        yield from check_programs(stage)
    yield from project.argument_findings
    yield from watches.findings
    recorded = check_recorded(record, project) if record else ()
    for finding in (*_against_manifests(watches, manifests, workload, settings), *recorded):
        yield _in_doubt(finding, manifests.gaps[0].place) if manifests.gaps else finding
    yield from check_copies(image, watches, local.watches_file)
    if since is not None:
        yield from check_since(since, manifests, Place(local.watches_file))
    if ansible:
        base = image.stages[-1].instructions[0].place if image.stages else None
        yield from check_ansible_version(base or Place(local.watches_file))
        survey = Survey()
        for content, place in watches.content.items():
            survey.add(content, place)
        yield from survey.findings
        with tempfile.TemporaryDirectory(prefix="trimtab-check-") as scratch:
            syntax = Syntax(image, local.ansible_environment, Path(scratch).resolve())
            yield from syntax.check(survey)


def _against_manifests(
    watches: Watches, manifests: Manifests, workload: Workload | None, settings: Settings | None
) -> Iterator[Finding]:
    for entry, place in watches.entries:
        yield from crds.check_crd(entry, place, manifests.crds)
        contents = watches.runs.get(entry.gvk, [])
        yield from check_variables(entry, contents, crds.crd_of(entry, manifests.crds))
    if not workload:
        if watches.entries:
            message = "No Deployment runs this operator, so its RBAC and arguments are unchecked."
            remedy = "Keep its manifests in config/, as `trimtab init` does."
            yield Finding(
                Place(watches.entries[0][1].file), "warning", "manifests", message, remedy
            )
        return
    if settings:
        yield from check_lifetime(workload, settings)
    # With unknown arguments, check only the rights that do not depend on them.
    settings = settings or Settings(environment=workload.environment, relay=False)
    entries = [entry for entry, _ in watches.entries]
    needs = rbac.needs_of(entries, manifests.crds, workload, settings)
    yield from rbac.check_rights(rbac.rights_of(workload, manifests.deployed), needs, workload)


def _in_doubt(finding: Finding, gap: Place) -> Finding:
    if finding.severity == "warning":
        return finding
    doubt = f"This may not hold: {gap.file}:{gap.line} could not be followed."
    return replace(finding, severity="warning", message=f"{finding.message} {doubt}")
