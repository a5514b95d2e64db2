"""Lists a new file in a kustomization."""

from pathlib import Path

from trimtab.tools.check import kustomize
from trimtab.tools.check.documents import items
from trimtab.tools.editing.changes import Changes
from trimtab.tools.editing.documents import editing


def add_to_nearest(changes: Changes, file: Path) -> None:
    if kustomization := next(filter(None, map(kustomize.file_in, file.parents)), None):
        add_resource(changes, kustomization, str(file.relative_to(kustomization.parent)))


def add_resource(changes: Changes, kustomization: Path, name: str) -> None:
    with editing(changes, kustomization) as contents:
        contents[:] = contents or [{}]
        if name not in [*(listed := items(contents[0], "resources")), *items(contents[0], "bases")]:
            contents[0]["resources"] = [*listed, name]
