# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""List the files that a source is made of, so that no others leave the control machine."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..module_utils._manifests.loading import (
    PAYLOAD_MARKS,
    SUFFIXES,
    is_project,
    project_of,
)
from ..module_utils._rules.documents import decode, parse
from ..module_utils._rules.errors import InputError
from ..module_utils._rules.kustomize import KUSTOMIZATIONS


def files_of(source: Path) -> set[Path]:
    """Return the source, the files in it that count, and those that it refers to outside it."""
    found: set[Path] = set()
    _add(source, found)
    _add(project_of(source) or source, found)
    return found


def _add(path: Path, found: set[Path], *, follow: bool = False) -> None:
    """Add a path. With `follow`, it is kustomize's, and may name further paths."""
    if path in found:
        return
    found.add(path)
    if not path.is_dir():
        if follow and path.name.endswith((*SUFFIXES, *KUSTOMIZATIONS)):
            _add_named_in(path, found)
    elif (path / "Chart.yaml").is_file():
        found.update(_below(path, hidden=True))
        _add_named_in(path / "Chart.yaml", found)
    elif is_project(path):
        for name in (*KUSTOMIZATIONS, "charts"):  # The latter is where helmCharts looks.
            if (path / name).exists():
                _add(path / name, found, follow=True)
    elif not project_of(path):
        for file in _below(path, hidden=False):
            if file.name == "Chart.yaml":
                _add(file.parent, found)
            if file.name.lower().endswith(SUFFIXES) or file.name in PAYLOAD_MARKS + KUSTOMIZATIONS:
                found.add(file)


def _add_named_in(file: Path, found: set[Path]) -> None:
    """Kustomize has dozens of fields that hold a path, so any text that leads to a file counts."""
    with suppress(InputError):  # The module reports it, or kustomize.
        documents = parse(decode(file.read_bytes(), str(file)), str(file))
        for text in _texts([document for place, document in documents]):
            relative = text.rpartition("=")[2].removeprefix("file://")
            path = Path(os.path.normpath(file.parent / relative))
            if relative.startswith("/") or not os.path.lexists(path):
                continue
            if path.is_file() or is_project(path) or (path / "Chart.yaml").is_file():
                _add(path, found, follow=True)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _below(folder: Path, *, hidden: bool) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise error

    for parent, subfolders, names in os.walk(folder, onerror=fail, followlinks=True):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        yield from (Path(parent, name) for name in names if hidden or not name.startswith("."))
