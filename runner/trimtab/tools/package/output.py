"""Writes packages. Each file carries its own digest, by which an edit shows."""

import re
from collections.abc import Iterable, Iterator, Mapping
from hashlib import sha256
from pathlib import Path

from trimtab.errors import TrimtabError
from trimtab.tools.check.collecting import PACKAGED
from trimtab.tools.check.documents import text_at
from trimtab.tools.editing.changes import Changes
from trimtab.tools.editing.yaml_text import dump
from trimtab.tools.package.rights import Object

_SEAL = re.compile(rf"{PACKAGED} --(\w+)\. Do not edit\. Digest: ([0-9a-f]{{16}})")


def as_yaml(objects: Iterable[Object]) -> str:
    return "".join(f"---\n{dump(each)}" for each in objects)


def named_files(objects: Iterable[Object]) -> dict[str, list[Object]]:
    """Give each object a file, named as operator-sdk would."""
    files: dict[str, list[Object]] = {}
    for obj in objects:
        name = text_at(obj, "metadata", "name")
        if obj["kind"] == "CustomResourceDefinition":
            stem = "_".join(reversed(name.split(".", 1)))
        else:
            stem = f"{name}_{obj.get('apiVersion')}_{obj['kind']}".lower().replace("/", "_")
        files.setdefault(f"{re.sub(r'[^a-z0-9._-]', '-', stem).lstrip('._')}.yaml", []).append(obj)
    return files


class Output:
    def __init__(self, *, force: bool) -> None:
        self._changes, self._force = Changes(), force
        self._paths: set[Path] = set()
        self._edited: list[Path] = []

    def add_file(self, form: str, path: Path, text: str) -> None:
        if path.resolve() in self._paths:
            raise TrimtabError(f"Nothing was written, because two packages would share {path}.")
        self._paths.add(path.resolve())
        if path.exists() and _state(path) != (form, True):
            self._edited.append(path)
        self._changes.put(path, _sealed(form, path, text))

    def add_folder(self, form: str, folder: Path, files: Mapping[str, str]) -> list[Path]:
        """Delete what an earlier run wrote and this one does not. Return others' manifests."""
        for name, text in files.items():
            self.add_file(form, folder / name, text)
        foreign = []
        for path in _others(folder, files):
            written_as, is_intact = _state(path)
            if written_as == form:
                self._changes.delete(path)
                self._edited += [] if is_intact else [path]
            elif path.parent != folder:
                foreign.append(path)
        return foreign

    def write(self) -> list[Path]:
        if self._edited and not self._force:
            raise TrimtabError(
                "Nothing was written, because these were edited or are not from `trimtab package`: "
                f"{', '.join(map(str, self._edited))}. Make the change in the project, "
                "and pass --force to overwrite them."
            )
        return self._changes.write()


def _others(folder: Path, files: Mapping[str, str]) -> Iterator[Path]:
    ours = {folder / name for name in files}
    for parent in sorted({path.parent for path in ours}):
        yield from sorted(path for path in parent.glob("*") if path.is_file() and path not in ours)


def _sealed(form: str, path: Path, text: str) -> str:
    seal = f"{PACKAGED} --{form}. Do not edit. Digest: {'0' * 16}"
    is_json = path.suffix == ".json" and text.startswith("{")
    draft = f'{{\n  "$comment": "{seal}",{text[1:]}' if is_json else f"# {seal}\n{text}"
    return draft.replace("0" * 16, _digest(draft), 1)


def _state(path: Path) -> tuple[str, bool]:
    """Return the form of package that a file was written for, and whether it is unchanged."""
    text = path.read_text("utf-8-sig", errors="replace") if path.is_file() else ""
    if not (found := _SEAL.search(text)):
        return "", False
    return found[1], _digest(text.replace(found[2], "0" * 16, 1)) == found[2]


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:16]
