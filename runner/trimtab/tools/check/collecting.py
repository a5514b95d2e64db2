"""Collects a project's manifests: through its kustomization, or else from its folders."""

import os
from collections.abc import Iterator
from pathlib import Path

from trimtab.tools.check import documents, kustomize
from trimtab.tools.check.manifests import Manifest, Manifests, objects_in

PACKAGED = "Written by trimtab package"
"""Starts the first line of a package's files, which are no source of the project's."""

_ROOTS = ("config/default", "config", "deploy", ".")
_OTHER_FOLDERS = {
    *("collections", "library", "molecule", "playbooks", "roles"),
    *("bundle", "node_modules", "templates", "test", "tests", "venv"),
}


def load_manifests() -> Manifests:
    found = Manifests()
    root = next(filter(None, (kustomize.file_in(Path(folder)) for folder in _ROOTS)), None)
    loose = list(_scan(Manifests() if root else found))
    found.deployed = kustomize.render(root, found) if root else loose
    found.is_kustomized = bool(root)
    found.crds = [m for m in (*found.deployed, *loose) if m.kind == "CustomResourceDefinition"]
    return found


def _scan(found: Manifests) -> Iterator[Manifest]:
    for folder, subfolders, names in os.walk("."):
        skipped = _OTHER_FOLDERS | {name for name in subfolders if name.startswith(".")}
        subfolders[:] = sorted(set(subfolders) - skipped)
        for file in sorted(Path(folder, name) for name in names):
            if file.suffix.lower() in (".yaml", ".yml", ".json") and _is_manifest(file):
                yield from objects_in(found.read(file) or [])


def _is_manifest(file: Path) -> bool:
    try:
        content = file.read_bytes().replace(b"\0", b"") if file.is_file() else b""
    except OSError:
        return False
    is_template = b"{{" in content and documents.read_or_nothing(file) is None
    return b"apiVersion" in content and not is_template and PACKAGED.encode() not in content[:100]
