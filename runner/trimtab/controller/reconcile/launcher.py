"""Has a run's process started, gives it its order, and takes in its report."""

import asyncio
import secrets
import socket
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field, replace

from trimtab.config.settings import Settings
from trimtab.controller.reconcile.deletion import Deletions
from trimtab.controller.reconcile.downlink import Downlink, Recipients
from trimtab.controller.reconcile.observer import Run
from trimtab.controller.reconcile.slots import Slots
from trimtab.engine import Companion, Engine, Exit
from trimtab.kube.discovery import Discovery
from trimtab.kube.fence import LeaseFence
from trimtab.kube.schemas import Edition
from trimtab.model.objects import GVK, Object
from trimtab.model.ownership import Owner
from trimtab.model.plan import Terms
from trimtab.run.messages import Order, Report, failure

RUN_PROCESS = "trimtab.run.process"

_LATENESS = 15
"""A run's process ends the play at its runTimeout. This is for one that cannot."""
_LAST_WORDS = 5


@dataclass(frozen=True)
class Launcher:
    engine: Engine
    slots: Slots
    recipients: Recipients
    deletions: Deletions
    discovery: Discovery
    settings: Settings
    environment: Mapping[str, str]
    """Given to every job, beside its own credential."""
    live_tokens: set[str]
    plan: Terms | None = None
    _schemas: dict[GVK, Edition] = field(default_factory=dict)

    @asynccontextmanager
    async def playing(
        self, run: Run, owner: Owner, obj: Object, fence: LeaseFence, path: str
    ) -> AsyncIterator[Report]:
        """Give the report at once. The run's processes take longer, and end with the block."""
        downlink = Downlink(run, self.recipients)
        order = self._order(run, owner, obj, fence, downlink)
        async with AsyncExitStack() as afterwards:
            yield await self._play(run, order, downlink, fence, path, afterwards)

    async def _play(
        self,
        run: Run,
        order: Order,
        downlink: Downlink,
        fence: LeaseFence,
        path: str,
        afterwards: AsyncExitStack,
    ) -> Report:
        self.live_tokens.add(order.token)
        limit = asyncio.timeout(
            run.watch.run_timeout + _LATENESS if run.watch.run_timeout else None
        )
        try:
            async with self.deletions.stopping(run, downlink, path), limit:
                ending = await self._launch(order, downlink, fence, afterwards)
        except OSError as error:
            cause = "its process hung past the runTimeout" if limit.expired() else error
            return failure(f"Unable to run reconciliation: {cause}", run.elapsed)
        finally:
            self.live_tokens.remove(order.token)
            if downlink.report:  # a run that is stopped reports too
                self._take_in(run, downlink.report)
        if downlink.report and not downlink.report.stopped:
            return downlink.report
        fence()  # the keeper may have seen it close before we did
        return failure(_cause_of_silence(ending), run.elapsed)

    async def _launch(
        self, order: Order, downlink: Downlink, fence: LeaseFence, afterwards: AsyncExitStack
    ) -> Exit | None:
        ours, theirs = socket.socketpair()
        with theirs, self.slots.lend() as slot:
            await downlink.open(ours, order)
            descriptors = tuple(sock.fileno() for sock in (theirs, *slot))
            companion = Companion(fence.deadline.descriptor, descriptors, order.owner.key)
            running = asyncio.create_task(self.engine.run_with(companion), name="run")
            heard = asyncio.create_task(downlink.wait_for_the_end(), name="report")
            try:
                await asyncio.wait([running, heard], return_when=asyncio.FIRST_COMPLETED)
                if downlink.report and not downlink.report.stopped:
                    afterwards.push_async_callback(_wait_until_gone, running)
                    return None
                ending = await running
                theirs.close()
                await asyncio.wait([heard], timeout=_LAST_WORDS)
                return ending
            except asyncio.CancelledError:
                running.cancel()
                await asyncio.wait([running])
                raise
            finally:
                heard.cancel()
                downlink.close()

    def _order(
        self, run: Run, owner: Owner, obj: Object, fence: LeaseFence, downlink: Downlink
    ) -> Order:
        return Order(
            ident=run.ident,
            owner=owner,
            resource=obj,
            watch=run.watch,
            options=run.options,
            settings=replace(self.settings, environment=dict(self.settings.environment)),
            directory=run.directory,
            finalizing=run.finalizing,
            began=run.began,
            record=run.record,
            environment=self.environment,
            lease=fence.lease,
            api=downlink.api,
            served=self.discovery.known,
            schema=self._schemas.get(run.key.gvk),
            followed=self.recipients.dependents.known_in(run.key.namespace),
            token=secrets.token_urlsafe(),
            authority=self.slots.authority,
            certificate=self.slots.certificate,
            plan=self.plan,
        )

    def _take_in(self, run: Run, report: Report) -> None:
        self.recipients.client.responses.update(report.responses)
        self.discovery.known.update(report.served)
        if report.schema:
            self._schemas[run.key.gvk] = report.schema
        self.recipients.triggers.take_in(run.key, report.footprint)
        # A failed run may not have got to all of its reads.
        if report.verdict.succeeded and report.footprint.complete:
            self.recipients.dependents.inputs.keep_only(run.key, report.footprint.reads)


async def _wait_until_gone(running: asyncio.Task[Exit]) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(running, _LATENESS)


def _cause_of_silence(ending: Exit | None) -> str:
    if ending and ending.problem and not ending.cancelled:
        return ending.problem
    return "The run's process ended without a report, which usually means that memory ran out"
