"""Runs every check on one project."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

from trimtab.config.settings import Settings
from trimtab.errors import TrimtabError
from trimtab.tools.check import crds, rbac
from trimtab.tools.check.collecting import load_manifests
from trimtab.tools.check.findings import Finding, Place
from trimtab.tools.check.image import HOME, Image
from trimtab.tools.check.manifests import Manifests
from trimtab.tools.check.programs import check_programs
from trimtab.tools.check.syntax import Syntax
from trimtab.tools.check.tasks import Survey
from trimtab.tools.check.versions import check_ansible_version
from trimtab.tools.check.watches import Watches, check_watches, in_project
from trimtab.tools.check.workload import Parser, Workload, check_lifetime, read_arguments

_LOCAL_PATHS = ("ANSIBLE_COLLECTIONS_PATH", "ANSIBLE_ROLES_PATH")


def check_project(folder: Path, parse: Parser, *, ansible: bool = True) -> list[Finding]:
    """Return the findings in the order of the files, whose paths start with `folder`."""
    with chdir(folder):  # the runner finds roles and playbooks from its working directory
        found = {
            replace(each, place=each.place._replace(file=_shown(each.place.file, folder)))
            for each in _findings(parse, folder, ansible=ansible)
        }
    return sorted(found)


def _shown(file: Path, folder: Path) -> Path:
    file = Path(os.path.normpath(file.absolute()))
    return folder / file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file


def _findings(parse: Parser, folder: Path, *, ansible: bool) -> Iterator[Finding]:
    image, manifests = Image.read(), load_manifests()
    yield from manifests.gaps
    for stage in image.stages:
        yield from check_programs(stage)
    settings, workload = None, Workload.find(manifests.deployed)
    if workload:
        settings, findings = read_arguments(workload, image.entrypoint, parse)
        yield from findings
    local = _as_seen_here(settings or Settings(environment={}), workload)
    if not local.watches_file.is_file():
        raise TrimtabError(
            f"{folder / local.watches_file} does not exist. Name the folder of an operator "
            "project, or make one with `trimtab init`."
        )
    watches = check_watches(local, image)
    yield from watches.findings
    for finding in _against_manifests(watches, manifests, workload, settings):
        yield _in_doubt(finding, manifests.gaps[0].place) if manifests.gaps else finding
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


def _as_seen_here(settings: Settings, workload: Workload | None) -> Settings:
    """Return the pod's settings, with its paths turned into the project's."""
    environment = {"HOME": HOME, **(workload.environment if workload else {})}
    for name in _LOCAL_PATHS:
        if paths := list(filter(None, [environment.get(name), os.environ.get(name)])):
            environment[name] = os.pathsep.join(paths)
    named = Path(in_project(str(settings.watches_file)))
    choices = [*[named] * (not named.is_absolute()), Path(named.name), Path("watches.yaml")]
    file = next(filter(Path.is_file, choices), choices[0])
    return replace(settings, environment=environment, watches_file=file)


def _against_manifests(
    watches: Watches, manifests: Manifests, workload: Workload | None, settings: Settings | None
) -> Iterator[Finding]:
    for entry, place in watches.entries:
        yield from crds.check_crd(entry, place, manifests.crds)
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
