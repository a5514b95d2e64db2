"""Gathers changes to files, and then makes all of them or none."""

import json
import os
import shutil
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.text import as_text, line_of
from trimtab.errors import TrimtabError


class Changes:
    def __init__(self) -> None:
        self._wanted: dict[Path, bytes | None] = {}
        self._new: list[Path] = []

    @property
    def paths(self) -> list[Path]:
        """The files that would be written or deleted."""
        return [path for path, data in self._wanted.items() if data != _content(path)]

    def create(self, path: Path, text: str) -> None:
        """Add a file that must not exist yet."""
        self._new.append(path)
        self.put(path, text)

    def put(self, path: Path, text: str) -> None:
        self._wanted[path] = text.encode()

    def delete(self, path: Path) -> None:
        self._wanted[path] = None

    def text_of(self, path: Path) -> str:
        """Return what a file would hold after the changes so far."""
        data = self._wanted.get(path) or path.read_bytes()
        try:
            return as_text(data).replace("\r\n", "\n")
        except UnicodeDecodeError as error:
            raise TrimtabError(f"{path}:{line_of(error)}: Not UTF-8. Save it as UTF-8.") from None

    def edit(self, path: Path, text: str) -> None:
        """Replace a file's text. It keeps its encoding, its byte order mark and its line ends."""
        data = self._wanted.get(path) or path.read_bytes()
        encoding = json.detect_encoding(data)
        line_end = "\r\n" if "\r\n" in data.decode(encoding) else "\n"
        self._wanted[path] = text.replace("\n", line_end).encode(encoding)

    def write(self, remedy: str = "") -> list[Path]:
        """Return the files that changed. `remedy` is for when a new file's name is taken."""
        if taken := [str(path) for path in self._new if os.path.lexists(path)]:
            problem = f"Nothing was written, because these exist: {', '.join(taken)}."
            raise TrimtabError(f"{problem} {remedy}".strip())
        path = Path()
        try:
            with ExitStack() as undo:
                for path in (changed := self.paths):
                    _make_folders(path, undo)
                    before = _content(path)
                    _replace(path, self._wanted[path])
                    undo.callback(_replace, path, before)
                undo.pop_all()
        except OSError as error:
            raise TrimtabError(f"Nothing was written. {path}: {error.strerror}.") from None
        return changed


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _make_folders(path: Path, undo: ExitStack) -> None:
    for parent in reversed(path.parents):
        if not parent.exists():
            parent.mkdir()
            undo.callback(_remove_if_empty, parent)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _replace(path: Path, data: bytes | None) -> None:
    """A full disk leaves the old content whole, and a link stays a link."""
    if data is None:
        path.unlink()
        return
    path = path.resolve()
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".trimtab-") as folder:
        (draft := Path(folder, "draft")).write_bytes(data)
        if path.exists():
            path.open("ab").close()  # a file that may not be written is not replaced either
            shutil.copymode(path, draft)
        draft.replace(path)
