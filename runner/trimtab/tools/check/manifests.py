"""Collects a project's manifests: through its kustomization, or else from its folders.

This follows the usual parts of kustomize itself, because the real program forgets files and lines,
may not be installed, and may go online. Whatever it cannot follow is recorded in `gaps`.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from trimtab.tools.check import documents, patches
from trimtab.tools.check.documents import UnreadableError, items, mappings, place_of, text_at
from trimtab.tools.check.findings import Finding, Place
from trimtab.tools.check.patches import Manifest

_ROOTS = ("config/default", "config", "deploy", ".")
_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_NOT_FOLLOWED = ("generators", "helmCharts", "replacements", "transformers", "vars")
_OTHER_FOLDERS = {
    *("collections", "library", "molecule", "playbooks", "roles"),
    *("bundle", "node_modules", "templates", "test", "tests", "venv"),
}


@dataclass
class Manifests:
    deployed: list[Manifest] = field(default_factory=list)
    crds: list[Manifest] = field(default_factory=list)
    """Also those that the kustomization leaves out: CRDs are often installed apart."""
    findings: list[Finding] = field(default_factory=list)
    gaps: list[Place] = field(default_factory=list)


def load_manifests() -> Manifests:
    found = Manifests()
    root = next(filter(None, (_kustomization_in(Path(folder)) for folder in _ROOTS)), None)
    loose = list(_scan(Manifests() if root else found))
    found.deployed = _build(root, [], found, ()) if root else loose
    found.crds = [m for m in (*found.deployed, *loose) if m.kind == "CustomResourceDefinition"]
    return found


def _kustomization_in(folder: Path) -> Path | None:
    return next((folder / name for name in _KUSTOMIZATIONS if (folder / name).is_file()), None)


def _scan(found: Manifests) -> Iterator[Manifest]:
    for folder, subfolders, names in os.walk("."):
        skipped = _OTHER_FOLDERS | {name for name in subfolders if name.startswith(".")}
        subfolders[:] = sorted(set(subfolders) - skipped)
        for file in sorted(Path(folder, name) for name in names):
            if file.suffix.lower() in (".yaml", ".yml", ".json") and _is_manifest(file):
                yield from _objects(_read(file, found))


def _is_manifest(file: Path) -> bool:
    try:
        content = file.read_bytes().replace(b"\0", b"") if file.is_file() else b""
    except OSError:
        return False
    is_template = b"{{" in content and documents.read_or_nothing(file) is None
    return b"apiVersion" in content and not is_template


def _read(file: Path, found: Manifests) -> list[Any]:
    try:
        return documents.read(file)
    except UnreadableError as error:
        _report(found, error.place, error.problem, error.remedy)
        return []


def _report(found: Manifests, place: Place, problem: str, remedy: str) -> None:
    found.findings.append(Finding(place, "error", "manifests", problem, remedy))
    found.gaps.append(place)


def _objects(contents: list[Any]) -> Iterator[Manifest]:
    for content in contents:
        listed = items(content, "items") if text_at(content, "kind").endswith("List") else None
        yield from (Manifest(each) for each in listed or [content] if text_at(each, "kind"))


def _build(
    file: Path, manifests: list[Manifest], found: Manifests, parents: tuple[Path, ...]
) -> list[Manifest]:
    """Add a kustomization's resources to `manifests`, and transform them all."""
    if file.resolve() in parents:
        _report(found, Place(file), "This kustomization includes itself.", "Break the cycle.")
        return manifests
    parents = (*parents, file.resolve())
    kustomization = next(iter(_read(file, found)), None)
    for key in ("resources", "bases", "components"):
        for entry in items(kustomization, key):
            if not (path := _existing(file, entry, found)):
                continue
            if not (inner := _kustomization_in(path)):
                manifests += _objects(_read(path, found))
            elif key == "components":
                manifests = _build(inner, manifests, found, parents)
            else:
                manifests += _build(inner, [], found, parents)
    for target, patch in _patches(file, kustomization, found):
        if not patches.apply(patch, target, manifests):
            found.gaps.append(Place(file))
    patches.rename(
        manifests, text_at(kustomization, "namePrefix"), text_at(kustomization, "nameSuffix")
    )
    if namespace := text_at(kustomization, "namespace"):
        patches.move(manifests, namespace)
    found.gaps += [place_of(kustomization, k) for k in _NOT_FOLLOWED if items(kustomization, k)]
    return manifests


def _existing(kustomization: Path, entry: Any, found: Manifests) -> Path | None:
    path = Path(os.path.normpath(kustomization.parent / str(entry)))
    with suppress(OSError):
        if path.is_file() or _kustomization_in(path):
            return path
    place = place_of(entry) if isinstance(entry, str) else Place(kustomization)
    if any(sign in str(entry) for sign in ("://", "git@", "?ref=", "github.com/")):
        found.gaps.append(place)
    else:
        problem = f"{path} is neither a file nor a folder with a kustomization."
        _report(found, place, problem, "Correct the path, or remove the entry.")
    return None


def _patches(file: Path, kustomization: Any, found: Manifests) -> Iterator[tuple[Any, Any]]:
    """Yield each patch, after the target that it names, if any."""
    entries = [
        {"patch" if "\n" in str(each) else "path": each}
        for each in items(kustomization, "patchesStrategicMerge")
    ]
    entries += [*mappings(kustomization, "patches"), *mappings(kustomization, "patchesJson6902")]
    for entry in entries:
        contents = []
        if inline := text_at(entry, "patch"):
            start = place_of(inline)
            try:  # a block of text begins on the line below its key
                contents = documents.parse(inline, Place(start.file, start.line + ("\n" in inline)))
            except UnreadableError as error:
                _report(found, error.place, error.problem, error.remedy)
        elif path := _existing(file, entry.get("path"), found):
            contents = _read(path, found)
        yield from ((entry.get("target"), content) for content in contents)
