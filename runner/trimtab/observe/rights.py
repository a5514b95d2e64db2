"""Keeps the file of `--record-rights`: what each run has used, and what the runner needs itself."""

import asyncio
import fcntl
import os
import shutil
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import structlog

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.text import as_text
from trimtab.config import needs
from trimtab.config.settings import Settings
from trimtab.config.watch import Watch
from trimtab.controller.reconcile.observer import Observer, Run
from trimtab.errors import TrimtabError
from trimtab.kube.discovery import Discovery, Resource
from trimtab.kube.errors import KubeError
from trimtab.model import steering
from trimtab.model.footprint import MOST_ENTRIES
from trimtab.model.objects import GVK, Key
from trimtab.model.rights import Permission, Scope, Sort, Use, scope_of
from trimtab.model.rights_file import RightsFile, UnfitError, trimmed
from trimtab.run.messages import Report
from trimtab.system.warnings import StandingWarnings

log = structlog.get_logger(logger_name="rights")

_RETRY_SECONDS = 5


class RightsRecorder(Observer):
    def __init__(
        self,
        file: Path,
        settings: Settings,
        watches: Sequence[Watch],
        discovery: Discovery,
        followed: Callable[[], Iterable[tuple[GVK, str]]],
        warnings: StandingWarnings,
    ) -> None:
        """`followed` gives the kinds of dependents and inputs, with their namespace or none."""
        self._file, self._settings, self._watches = file, settings, watches
        self._discovery, self._followed, self._warnings = discovery, followed, warnings
        skips = any(watch.skip_unchanged for watch in watches)
        self._uses = {
            Use(need.subject._replace(verb=verb), Sort.RUNNER, need.purpose, need.scope)
            for need in (needs.FOR_EVENTS, *needs.of_replica(settings, skips=skips))
            for verb in need.verbs.split()
        }
        self._annotated: set[GVK] = set()
        self._written: set[Use] = set()
        self._due, self._writing = asyncio.Event(), asyncio.Lock()
        add_to(file, self._uses)  # so that a bad file stops the start, and not the recording

    def finished(self, run: Run, report: Report) -> None:
        footprint, home = report.footprint, run.key.namespace
        for (verb, group, resource, namespace), tasks in footprint.rights.items():
            permission, scope = Permission(verb, group, resource), scope_of(namespace, home)
            if "*" not in group + resource:  # a URL with one in it is no reason for a wildcard
                self._uses |= {
                    Use(permission, Sort.TASK, t, scope, namespace) for t in tasks or [""]
                }
        self._uses |= footprint.implied
        if max(len(footprint.rights), len(footprint.implied)) >= MOST_ENTRIES:
            self._warnings.warn_once("--record-rights: a run has used more rights than it can list")
        if steering.is_requested(run.resource) and not run.watch.manage_status:
            self._annotated.add(run.key.gvk)
        self._due.set()

    def owner_updated(self, key: Key, dependent: Key, resource: Resource) -> None:
        scope = scope_of(dependent.namespace, key.namespace)
        self._note(resource, "get patch delete", needs.TO_UPDATE_OWNERS, scope, dependent.namespace)
        self._due.set()

    async def run(self) -> None:
        while True:
            self._due.clear()
            if await self.write():
                await self._due.wait()
            else:
                await asyncio.sleep(_RETRY_SECONDS)

    async def write(self) -> bool:
        """Say whether all that is known is now in the file."""
        async with self._writing:
            is_whole = await self._note_watches()
            self._uses = trimmed(self._uses)
            if (uses := set(self._uses)) == self._written and self._file.exists():
                return is_whole
            try:
                added = await asyncio.to_thread(add_to, self._file, uses)
            except TrimtabError as error:
                self._warnings.warn_once(f"{error} Rights are kept in memory until that is mended")
                return False
            self._written = uses
            log.info("Recorded rights", file=str(self._file), added=added)
            return is_whole

    async def close(self) -> None:
        await self.write()

    async def _note_watches(self) -> bool:
        wanted = [
            (watch.gvk, namespace, need)
            for watch in self._watches
            for namespace in self._settings.namespaces
            for need in needs.of_watch(watch, annotates=watch.gvk in self._annotated)
        ]
        wanted += [(gvk, namespace, needs.OF_DEPENDENTS) for gvk, namespace in self._followed()]
        served: dict[GVK, Resource] = {}
        for gvk in (kinds := {each[0] for each in wanted}):
            with suppress(KubeError):  # its CRD may come later
                served[gvk] = await self._discovery.by_kind(gvk)
        for gvk, namespace, (subresource, verbs, purpose) in wanted:
            if (resource := served.get(gvk)) and (resource.has_status or not subresource):
                place = (Scope.RESOURCE, namespace) if resource.namespaced else (Scope.CLUSTER, "")
                self._note(resource, verbs, purpose, *place, subresource)
        return len(served) == len(kinds)

    def _note(
        self, kind: Resource, verbs: str, purpose: str, scope: Scope, namespace: str, part: str = ""
    ) -> None:
        for verb in verbs.split():
            permission = Permission(verb, kind.gvk.group, kind.plural + part)
            self._uses.add(Use(permission, Sort.RUNNER, purpose, scope, namespace))


def read_rights(file: Path) -> tuple[str, RightsFile]:
    if file.exists() and not file.is_file():
        raise UnfitError("it is not a plain file")
    try:
        text = as_text(file.read_bytes())
    except UnicodeDecodeError:
        raise UnfitError("it is not UTF-8") from None
    return text, RightsFile.parse(text)


def add_to(file: Path, uses: set[Use]) -> int:
    """Return how many permissions are new. A reader sees the file whole, before or after."""
    try:
        real = file.resolve()
        real.parent.mkdir(parents=True, exist_ok=True)
        folder = os.open(real.parent, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)  # other runners may record into the same file
            old, record = read_rights(real) if real.exists() else ("", RightsFile())
            if (new := record.text_with(uses)) != old:
                _replace(real, new)
        finally:
            os.close(folder)
    except (OSError, UnfitError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise TrimtabError(f"--record-rights: cannot add to {file}: {cause}.") from None
    return len({use.permission for use in uses} - {use.permission for use in record.uses})


def _replace(file: Path, text: str) -> None:
    draft = file.with_name(f".{file.name}.new")
    draft.unlink(missing_ok=True)
    try:
        with draft.open("xb") as stream:
            stream.write(text.encode())
            stream.flush()
            os.fsync(stream.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(file, draft)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
