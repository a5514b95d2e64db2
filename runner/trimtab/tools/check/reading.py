"""Reads an operator project, for `check` and for the commands that write into one."""

import os
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from trimtab.config.settings import Settings
from trimtab.errors import TrimtabError
from trimtab.tools.check.collecting import load_manifests
from trimtab.tools.check.documents import UnreadableError
from trimtab.tools.check.findings import Finding
from trimtab.tools.check.image import HOME, Image
from trimtab.tools.check.manifests import Manifests
from trimtab.tools.check.watches import Watches, check_watches, in_project
from trimtab.tools.check.workload import Parser, Workload, read_arguments

_LOCAL_PATHS = ("ANSIBLE_COLLECTIONS_PATH", "ANSIBLE_ROLES_PATH")


@contextmanager
def inside(folder: Path) -> Iterator[None]:
    """Work in a project's folder, from which the runner too finds roles and playbooks."""
    try:
        with chdir(folder):
            yield
    except UnreadableError as error:
        place = f"{folder / error.place.file}:{error.place.line}"
        raise TrimtabError(f"{place}: {error.problem} {error.remedy}") from None
    except RecursionError:
        raise TrimtabError(f"{folder}: some YAML is nested too deeply, or holds itself.") from None
    except OSError as error:
        raise TrimtabError(f"Cannot read {error.filename}: {error.strerror}.") from None


@dataclass(frozen=True)
class Project:
    image: Image
    manifests: Manifests
    workload: Workload | None
    settings: Settings | None
    """Those of the pod, if they can be known."""
    local: Settings
    """The same, with the image's paths turned into the project's."""
    watches: Watches
    argument_findings: list[Finding]

    @classmethod
    def read(cls, parse: Parser, shown_as: Path) -> Self:
        """Read the project in the working directory."""
        image, manifests = Image.read(), load_manifests()
        workload = Workload.find(manifests.deployed)
        settings, findings = (
            read_arguments(workload, image.entrypoint, parse) if workload else (None, [])
        )
        local = _as_seen_here(settings or Settings(environment={}), workload)
        if not local.watches_file.is_file():
            raise TrimtabError(
                f"{shown_as / local.watches_file} does not exist. Name the folder of an operator "
                "project, or make one with `trimtab init`."
            )
        return cls(
            image, manifests, workload, settings, local, check_watches(local, image), findings
        )


def refuse(findings: list[Finding]) -> None:
    """Stop a command that would write from what it could not read."""
    if findings:
        lines = (f"{f.place.file}:{f.place.line}: {f.message} {f.remedy}" for f in sorted(findings))
        raise TrimtabError("\n".join(["Nothing was written.", *dict.fromkeys(lines)]))


def errors_among(findings: list[Finding]) -> list[Finding]:
    return [each for each in findings if each.severity == "error"]


def _as_seen_here(settings: Settings, workload: Workload | None) -> Settings:
    environment = {"HOME": HOME, **(workload.environment if workload else {})}
    for name in _LOCAL_PATHS:
        if paths := list(filter(None, [environment.get(name), os.environ.get(name)])):
            environment[name] = os.pathsep.join(paths)
    named = Path(in_project(str(settings.watches_file)))
    choices = [*[named] * (not named.is_absolute()), Path(named.name), Path("watches.yaml")]
    # A project may hold one file for each platform, and choose when it is deployed.
    file = next(filter(Path.is_file, [*choices, *sorted(Path().glob("watches*.y*ml"))]), choices[0])
    return replace(settings, environment=environment, watches_file=file)
