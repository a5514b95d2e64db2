"""Writes the receipt of a run, and finds the first of its inputs that is no longer as it was."""

import asyncio
import importlib.metadata
import socket
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass

from trimtab.config.settings import Settings
from trimtab.config.watch import Watch
from trimtab.controller.skipping import rules
from trimtab.controller.skipping.present import Present
from trimtab.controller.skipping.receipt import LastRun, Receipt
from trimtab.model import answers, objects
from trimtab.model.footprint import Footprint
from trimtab.model.objects import GVK, Key, Object

_CONTENT = "the content of the roles, collections or Ansible's settings"
_TICK = 0.02  # a file's time is that of the kernel's last tick


class UnsteadyError(Exception):
    """An input changed while the run went by it."""


@dataclass(frozen=True)
class Subject:
    watch: Watch
    key: Key
    resource: Object
    writes_status: bool


class Inputs:
    def __init__(self, settings: Settings, watches: Sequence[Watch], present: Present) -> None:
        self._present, self._environment = present, settings.ansible_environment
        self._identity = rules.identity_in(self._environment, socket.gethostname())
        self._common = rules.of_environment(self._environment, self._identity)
        self._configurations = {
            watch.gvk: rules.of_configuration(watch, settings) for watch in watches
        }
        self._packages = self._first_version = ""

    async def prepare(self, kind: GVK) -> None:
        """Call it before any run: what this process has loaded or cached stays as it was then."""
        self._packages = self._packages or await asyncio.to_thread(_packages)
        if not self._first_version:
            self._first_version = await self._present.discovery(answers.VERSION, kind, 0)

    async def receipt(
        self, subject: Subject, footprint: Footprint, run: LastRun, started: float
    ) -> Receipt:
        """`subject` has the resource that the run was given. `started` is in seconds since 1970."""
        reads, now = dict(footprint.reads), time.monotonic()
        for read in [each for each in reads if rules.is_of_itself(each, subject.key)]:
            if reads.pop(read) != subject.resource["metadata"]["resourceVersion"]:
                raise UnsteadyError("the resource changed during the last run")
        files = sorted(footprint.files)
        if (await self._present.files(files, now)).touched > started - _TICK:
            raise UnsteadyError("a file changed during the last run")
        identity = sorted(footprint.variables & self._identity)
        return Receipt(
            run,
            await self._digests(subject, files, identity, now),
            reads,
            footprint.discovery,
            list(footprint.rights),
            list(footprint.places),
            files,
            identity,
        )

    async def difference(
        self, subject: Subject, receipt: Receipt, since: float, *, in_bulk: bool
    ) -> str:
        present, uid = self._present, objects.uid(subject.resource)
        digests = await self._digests(subject, receipt.files, receipt.identity, since)
        for name, digest in digests.items():
            if receipt.digests.get(name) != digest:
                return f"{name} has changed"
        for right in receipt.rights:
            if not await present.allows(right, receipt.reads, since):
                return f"the right to {right.verb} {right.resource} is in doubt"
        for path, answer in receipt.discovery.items():
            if await present.discovery(path, subject.key.gvk, since) != answer:
                return f"{path} has changed"
        for read, answer in receipt.reads.items():
            if await present.answer(read, uid, since, in_bulk=in_bulk) != answer:
                return f"{rules.describe(read)} has changed"
        return ""

    async def _digests(
        self, subject: Subject, files: Sequence[str], identity: Sequence[str], since: float
    ) -> dict[str, str]:
        kind = subject.key.gvk
        await self.prepare(kind)
        version = await self._present.discovery(answers.VERSION, kind, since)
        own = [self._environment.get(name) for name in identity]
        return {
            "the resource": rules.of_resource(subject.resource),
            "the configuration": answers.digest(
                [self._configurations[kind], subject.writes_status]
            ),
            "the environment": answers.digest([self._common, own]),
            "a version of Trimtab, Ansible or a library": self._packages,
            # Modules may go by the version that they cached when this process was young.
            "the cluster's version": answers.digest([self._first_version, version]),
            _CONTENT: (await self._present.files(files, since)).digest,
        }


def _packages() -> str:
    found = {(str(each.name), str(each.version)) for each in importlib.metadata.distributions()}
    return answers.digest([sys.version, sorted(found)])
