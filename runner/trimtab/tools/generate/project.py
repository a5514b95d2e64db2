"""Finds each watched kind's argument specs and CRD, and edits the CRD's file."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from ansible_collections.trimtab.k8s.plugins.module_utils._rules import schemas
from trimtab.config.schema import WatchEntry
from trimtab.errors import TrimtabError
from trimtab.tools.check.crds import crd_of
from trimtab.tools.check.documents import UnreadableError, get, mappings, place_of, text_at
from trimtab.tools.check.findings import Finding, Place
from trimtab.tools.check.interface import Interface, interface_of
from trimtab.tools.check.manifests import objects_in
from trimtab.tools.check.reading import Project, errors_among
from trimtab.tools.check.usage import Usage
from trimtab.tools.editing.changes import Changes
from trimtab.tools.editing.documents import editing
from trimtab.tools.generate.fields import Schema, Translation
from trimtab.tools.generate.merging import ANNOTATION, Merge, read_records, write_records


def generate(project: Project, changes: Changes, *, force: bool = False) -> list[Finding]:
    """Add the CRDs' new text to `changes`, which must not be written if a finding is an error."""
    if findings := errors_among([*project.manifests.gaps, *project.watches.findings]):
        return findings
    for watch, place in project.watches.entries:
        contents = project.watches.runs.get(watch.gvk, [])
        interface, crd = interface_of(watch, contents), crd_of(watch, project.manifests.crds)
        if crd and interface.is_declared:
            file, usage = place_of(crd).file, Usage.of(watch, contents)
            findings += write_schema(changes, file, watch, interface, usage, force=force)
        elif crd:
            problem = f"{watch.kind} is passed over, since its role has no argument specs."
            remedy = "Describe its options in the role's meta/argument_specs.yml."
            findings.append(Finding(place, "warning", "generate", problem, remedy))
        elif interface.is_declared and "." in watch.group:
            problem = f"{watch.kind} is passed over, since the project has no CRD for it."
            remedy = "Add one, unless something else installs it."
            findings.append(Finding(place, "warning", "generate", problem, remedy))
    return findings


def has_drifted(project: Project) -> bool:
    """Say whether `generate --check` would fail."""
    try:
        return bool(errors_among(generate(project, drafts := Changes())) or drafts.paths)
    except (TrimtabError, UnreadableError):
        return True


def write_schema(
    changes: Changes,
    file: Path,
    watch: WatchEntry,
    interface: Interface,
    usage: Usage,
    *,
    force: bool = False,
) -> list[Finding]:
    with editing(changes, file) as documents:
        crd = crd_of(watch, [*objects_in(documents)]) or {}
        versions = {text_at(each, "name"): each for each in mappings(crd, "spec", "versions")}
        root = get(versions.get(watch.version), "schema", "openAPIV3Schema")
        if not isinstance(root, dict):
            problem = f"This CRD has no schema for {watch.gvk}, which is watched."
            remedy = "Add the version, with `schema: {openAPIV3Schema: {type: object}}`."
            place = place_of(crd, "spec", "versions") if crd else Place(file)
            return [Finding(place, "error", "generate", problem, remedy)]

        translation = Translation(watch.snake_case_parameters, usage)
        spec = translation.spec(interface.options, get(root, "properties", "spec"))
        if errors_among(translation.findings):
            return translation.findings

        records = read_records(text_at(crd, "metadata", "annotations", ANNOTATION))
        # A new version starts as a copy of an older one.
        merge = Merge(records.get(watch.version) or next(iter(records.values()), {}), force)
        merge.root(root, spec)
        records = {name: each for name, each in records.items() if name in versions}
        _annotate(crd, write_records(records | {watch.version: merge.after}))
        found = [*merge.findings, *_bad_defaults(root["properties"]["spec"], "spec")]
        found += _lost_in_storage(crd, root, watch)
    # What was only just added has no line yet.
    placed = [f if f.place.file == file else replace(f, place=Place(file)) for f in found]
    return [*translation.findings, *placed]


def _annotate(crd: Any, record: str) -> None:
    if record:
        metadata = crd.setdefault("metadata", {})
        metadata["annotations"] = (metadata.get("annotations") or {}) | {ANNOTATION: record}
    elif text_at(crd, "metadata", "annotations", ANNOTATION):
        del crd["metadata"]["annotations"][ANNOTATION]


def _bad_defaults(schema: Any, path: str) -> Iterator[Finding]:
    """The server refuses a CRD in which a default breaks a rule, and either may be hand-written."""
    if not isinstance(schema, dict):
        return
    for fault in schemas.faults(schema.get("default"), schema, schemas.RULES, path):
        problem = f"The API server would refuse the default of {fault.path}: {fault.demand}."
        yield Finding(place_of(schema), "error", "generate", problem, "Change one of the two.")
    for key, each in (schema.get("properties") or {}).items():
        yield from _bad_defaults(each, f"{path}.{key}")
    yield from _bad_defaults(schema.get("items"), f"{path}[]")


def _lost_in_storage(crd: Any, root: Schema, watch: WatchEntry) -> Iterator[Finding]:
    if text_at(crd, "spec", "conversion", "strategy") == "Webhook":
        return
    for version in mappings(crd, "spec", "versions"):
        stored = get(version, "schema", "openAPIV3Schema")
        if version.get("storage") and stored and (lost := sorted(schemas.gaps(root, stored))):
            problem = f"{watch.kind} is stored as {version['name']}, which lacks {', '.join(lost)}."
            remedy = f"Add that here too, or make {watch.version} the stored version."
            yield Finding(place_of(version, "name"), "warning", "generate", problem, remedy)
