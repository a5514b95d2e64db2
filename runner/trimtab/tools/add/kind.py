"""Adds a kind's role, CRD, watch and sample, and has the other modules add the rest."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from trimtab.config.schema import WatchEntry
from trimtab.engine.interface import Role
from trimtab.errors import TrimtabError
from trimtab.tools.add import operator_sdk
from trimtab.tools.add.kustomizations import add_to_nearest
from trimtab.tools.add.rights import add_rights, may_skip
from trimtab.tools.add.scenario import add_test
from trimtab.tools.check import documents
from trimtab.tools.check.copying import is_copied
from trimtab.tools.check.documents import items, place_of, text_at
from trimtab.tools.check.findings import Finding, Place
from trimtab.tools.check.interface import interface_of
from trimtab.tools.check.reading import Project, errors_among
from trimtab.tools.check.usage import Usage
from trimtab.tools.editing.changes import Changes
from trimtab.tools.editing.documents import editing
from trimtab.tools.generate.project import write_schema
from trimtab.tools.scaffold.names import Names
from trimtab.tools.scaffold.project import declared_in, fill, fill_folder


def add_kind(
    project: Project, changes: Changes, kind: str, group: str, version: str, plural: str, role: str
) -> list[Finding]:
    """Add to `changes`, which must not be written if a finding is an error."""
    # A project from operator-sdk starts without watches, which the runner would refuse.
    has_watches = any(documents.read(project.local.watches_file))
    gaps = [gap for gap in project.manifests.gaps if not operator_sdk.awaits_first_crd(gap)]
    unread = [*gaps, *(project.watches.findings if has_watches else ())]
    if errors := errors_among(unread):
        return errors
    names = Names.choose(kind, operator_sdk.full_group(group), version, plural, "operator", role)
    _refuse_a_clash(project, names, may_use_role=bool(role))

    (entry,) = documents.parse(fill("project/watches.yaml", names), Place(Path()))[0]
    if not (is_on_trimtab := not project.image.is_ansible_operator):
        entry = {key: entry[key] for key in ("group", "version", "kind", "role", "markUnsafe")}
    elif not may_skip(project, WatchEntry.model_validate(entry)):
        del entry["skipUnchanged"]
    with editing(changes, project.local.watches_file) as contents:
        contents[:1] = [[*(contents[0] if contents else ()), entry]]

    watch, folder = WatchEntry.model_validate(entry), Path("roles", names.role)
    if is_new := not folder.is_dir():
        files = fill_folder("kind", names, is_on_trimtab=is_on_trimtab)
        for path, text in files.items():
            changes.create(path, text)
        interface, usage = declared_in(files, names), Usage()
    else:
        contents = [Role(folder.absolute())]
        interface, usage = interface_of(watch, contents), Usage.of(watch, contents)

    crd, sample = _places(project, names)
    changes.create(crd, fill("parts/crd.yaml", names, is_open=not interface.is_declared))
    changes.create(sample, fill("parts/sample.yaml", names, is_new=is_new))
    findings = write_schema(changes, crd, watch, interface, usage) if interface.is_declared else []
    operator_sdk.register(changes, names)
    if operator_sdk.is_its_layout():
        operator_sdk.list_files(changes, crd, sample)
    else:
        add_to_nearest(changes, crd)
    _copy_into_image(project, changes, folder)
    findings += add_rights(project, changes, watch, changes.text_of(crd), is_new=is_new)
    findings += add_test(changes, names, sample, is_new=is_new)
    if not is_new:
        problem = f"The sample is empty, and the rights that {folder} needs are not granted."
        remedy = "Fill it in, and add them."
        findings.append(Finding(Place(sample), "warning", "add", problem, remedy))
    return findings


def _refuse_a_clash(project: Project, names: Names, *, may_use_role: bool) -> None:
    for problem in _clashes(project, names):
        raise TrimtabError(f"Nothing was written. {problem}")
    if not may_use_role and os.path.lexists(f"roles/{names.role}"):
        raise TrimtabError(
            f"Nothing was written, because roles/{names.role} exists. Pass --role {names.role} "
            "to use it as it is, or --role with another name for a new one."
        )


def _clashes(project: Project, names: Names) -> Iterator[str]:
    for watch, place in project.watches.entries:
        if (watch.group, watch.kind.lower()) == (names.group, names.kind.lower()):
            yield f"{place.file}:{place.line} already watches {watch.gvk}."
    for crd in project.manifests.crds:
        spec = crd.content.get("spec")
        taken = {text_at(spec, "names", key).lower() for key in ("kind", "plural", "singular")}
        taken.update(map(str, items(spec, "names", "shortNames")))
        if text_at(spec, "group") == names.group:
            for name in sorted(taken & {names.kind.lower(), names.plural}):
                yield f"The CRD in {place_of(crd.content).file} already has the name {name}."


def _places(project: Project, names: Names) -> tuple[Path, Path]:
    """Return the files for the CRD and the sample: beside the others, and named like them."""
    if operator_sdk.is_its_layout():
        return operator_sdk.places(names)
    known = [crd.content for crd in project.manifests.crds]
    known += [project.workload.manifest.content] if project.workload else []
    folder = place_of(known[0]).file.parent if known else Path("config")
    stem = names.kind.lower()
    if any(text_at(each, "spec", "names", "kind").lower() == stem for each in known):
        stem = f"{stem}.{names.group}"
    return folder / f"crd-{stem}.yaml", Path(f"sample-{stem}.yaml")


def _copy_into_image(project: Project, changes: Changes, role: Path) -> None:
    if project.image.file and not is_copied(project.image, role):
        text = re.sub(r"\n?\Z", "\n", changes.text_of(project.image.file), count=1)
        changes.edit(project.image.file, f"{text}COPY {role}/ ${{HOME}}/{role}/\n")
