"""Digests what files and folders hold. It blocks, and reads content only once a file has moved."""

import hashlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_BY_PRODUCTS = ("__pycache__", ".git")
_MOST_FILES, _MOST_BYTES = 200_000, 2 * 2**30


class TooMuchError(Exception):
    pass


class Tree(NamedTuple):
    digest: str
    """Of names and content alone, so that it is the same in every copy."""
    touched: float
    """When anything in it last changed, in seconds since 1970."""


class Trees:
    def __init__(self) -> None:
        self._digests: dict[str, tuple[bytes, str]] = {}
        """By path: a digest of the files' sizes and times, and one of their content."""

    def look_at(self, path: str) -> Tree:
        """The path need not exist. Links are followed."""
        files, marks, touched, size = [], hashlib.sha256(), 0.0, 0
        for name, status in _walk(path, ()):
            touched = max(touched, status.st_ctime)
            if stat.S_ISDIR(status.st_mode):
                marks.update(os.fsencode(name))
            else:
                size += status.st_size
                facts = (name, status.st_ino, status.st_size, status.st_ctime_ns)
                marks.update(ascii(facts).encode())
            files.append((name, stat.S_ISREG(status.st_mode)))
            if len(files) > _MOST_FILES or size > _MOST_BYTES:
                raise TooMuchError(f"{path} holds too much to compare")
        if self._digests.get(path, (b"", ""))[0] != marks.digest():
            content = hashlib.sha256()
            for name, is_regular in files:
                content.update(os.fsencode(name) + b"\0" + (_read(name) if is_regular else b"-"))
            self._digests[path] = marks.digest(), content.hexdigest()
        return Tree(self._digests[path][1], touched)


def _walk(path: str, above: tuple[tuple[int, int], ...]) -> Iterator[tuple[str, os.stat_result]]:
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path for each file would double the time)
        place = status.st_dev, status.st_ino
        is_new_folder = stat.S_ISDIR(status.st_mode) and place not in above
        names = sorted(os.listdir(path)) if is_new_folder else []  # noqa: PTH208
    except (OSError, ValueError):
        return
    yield path, status
    for name in names:
        if name not in _BY_PRODUCTS:
            yield from _walk(f"{path}/{name}", (*above, place))


def _read(path: str) -> bytes:
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError:
        return b"unreadable"
