"""Keeps the run directories within their limits: so many runs per resource, so many bytes in all,
and never so many that the next run finds no room.

Measuring and deleting happen on one thread of their own, which alone touches the index.
"""

import asyncio
import itertools
import os
import secrets
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from trimtab.controller.reconcile.root import RunRoot
from trimtab.model.objects import GVK, Key
from trimtab.system.volumes import has_room

_ARTIFACTS, _LATEST, _TRASH = "artifacts", "latest", ".trash-"
# In bytes and in files.
_AMPLE_ROOM = 128 * 2**20, 10_000
_LEAST_ROOM = 2**20, 100


class _Kept(NamedTuple):
    number: int
    """Tells which of two is older, which their times do not once the clock has been set back."""
    size: int


class Artifacts:
    def __init__(self, root: RunRoot, max_size: int) -> None:
        self._root, self._max_size = root, max_size
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="artifacts")
        self._numbers = itertools.count()
        self._kept: dict[str, _Kept] = {}
        """Each finished run's folder, oldest first."""
        self._total = 0
        self._thread.submit(self._take_stock, list(root.path.glob(f"{_TRASH}*")))

    def directory(self, key: Key) -> Path:
        return self._root.path.joinpath(*key.gvk, key.namespace, key.name)

    def mark_latest(self, run: Path) -> None:
        with suppress(OSError):
            if run.is_dir():
                (link := run.with_name(f".{_LATEST}")).symlink_to(run)
                link.replace(run.with_name(_LATEST))

    def add(self, run: Path, *, keep: int) -> None:
        """Count a run that has ended, and delete what is now too much. 0 keeps any number."""
        self._later(lambda: self._add(run, keep))

    async def make_room(self) -> str | None:
        """Delete old runs while the volume is short of room. Say so if it is full even then."""
        return await asyncio.wrap_future(self._thread.submit(self._make_room))

    def make_more_room(self) -> None:
        """A run has filled the volume, and so needs more than what is usually kept free."""
        self._later(self._halve)

    def remove(self, key: Key) -> None:
        self._remove(self.directory(key))

    def remove_others(self, kinds: Iterable[GVK], existing: Collection[Key]) -> None:
        """Remove the directories of resources that were deleted while no runner was there."""
        kept = {self.directory(key) for key in existing}
        for gvk in kinds:
            for directory in set(_run_directories(self._root.path.joinpath(*gvk))) - kept:
                self._remove(directory)

    async def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _later(self, work: Callable[[], None]) -> None:
        with suppress(RuntimeError):  # closed
            self._thread.submit(work)

    def _remove(self, directory: Path) -> None:
        # Moved away at once, so that a new resource of the same name starts clean.
        trash = self._root.path / f"{_TRASH}{secrets.token_hex(8)}"
        with suppress(OSError):
            directory.rename(trash)
            self._later(lambda: self._empty(trash, directory))
            directory.parent.rmdir()

    def _empty(self, trash: Path, original: Path) -> None:
        for run in _runs_in(trash / _ARTIFACTS):
            self._drop(original / _ARTIFACTS / run.name)
        shutil.rmtree(trash, ignore_errors=True)

    def _take_stock(self, old_trash: list[Path]) -> None:
        """Count what earlier runners have left."""
        for trash in old_trash:
            shutil.rmtree(trash, ignore_errors=True)
        directories = _run_directories(self._root.path)
        found = [run for directory in directories for run in _runs_in(directory / _ARTIFACTS)]
        for run in sorted(found, key=_modified):
            self._add(run, keep=0)

    def _add(self, run: Path, keep: int) -> None:
        if not run.is_dir():
            return
        self._drop(run)
        self._kept[str(run)] = kept = _Kept(next(self._numbers), _size(run))
        self._total += kept.size
        if keep:
            # A run that is not in the index may be under way.
            ended = [each for each in _runs_in(run.parent) if str(each) in self._kept]
            for old in sorted(ended, key=lambda each: self._kept[str(each)].number)[:-keep]:
                self._delete(old)
        self._delete_oldest_until(lambda: not self._max_size or self._total <= self._max_size)

    def _make_room(self) -> str | None:
        self._delete_oldest_until(lambda: has_room(self._root.path, *_AMPLE_ROOM))
        if has_room(self._root.path, *_LEAST_ROOM):
            return None
        return f"no space left for {self._root.path}, even without the artifacts of old runs"

    def _halve(self) -> None:
        half = self._total // 2
        self._delete_oldest_until(lambda: self._total <= half)

    def _delete_oldest_until(self, enough: Callable[[], bool]) -> None:
        while self._kept and not enough():
            self._delete(Path(next(iter(self._kept))))

    def _drop(self, run: Path) -> None:
        if kept := self._kept.pop(str(run), None):
            self._total -= kept.size

    def _delete(self, run: Path) -> None:
        self._drop(run)
        shutil.rmtree(run, ignore_errors=True)
        with suppress(OSError):
            if (latest := run.with_name(_LATEST)).readlink() == run:
                latest.unlink()


def _run_directories(top: Path) -> Iterator[Path]:
    for folder, children, _ in os.walk(top):
        children[:] = [name for name in children if not name.startswith(".")]
        # A namespace or a resource may be named `artifacts` too, so go by the files.
        marks = ("env/extravars", f"{_ARTIFACTS}/*/*.jsonl")
        if _ARTIFACTS in children and any(any(Path(folder).glob(mark)) for mark in marks):
            children.clear()
            yield Path(folder)


def _runs_in(artifacts: Path) -> list[Path]:
    try:
        return [path for path in artifacts.iterdir() if path.name.isdecimal()]
    except OSError:
        return []


def _modified(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:
        return 0


def _size(run: Path) -> int:
    blocks = 0
    for folder, _, files in os.walk(run):
        for name in (".", *files):
            with suppress(OSError):
                blocks += os.lstat(f"{folder}/{name}").st_blocks
    return blocks * 512
