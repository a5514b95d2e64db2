"""A run's own process. It holds all of the run's data, so that no run can stall the controller.

The keeper forks it beside the recorder. It makes the job from the controller's order, serves the
play's requests, follows its events, and reports once.
"""

import asyncio
import json
import socket
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import structlog

from trimtab.engine import Event, Exit, Job
from trimtab.engine.channel import Channel
from trimtab.engine.wire import NOT_RUN
from trimtab.kube.discovery import Discovery
from trimtab.kube.errors import KubeError
from trimtab.kube.fence import LeaseFence
from trimtab.kube.schemas import Schemas
from trimtab.model import answers, objects
from trimtab.model.durations import format_duration
from trimtab.model.objects import SECRET
from trimtab.model.reach import PROJECT_VARIABLE, REPORT_VARIABLE
from trimtab.model.shapes import UNKNOWN
from trimtab.run import records
from trimtab.run.findings import FindingsFile
from trimtab.run.follower import Follower
from trimtab.run.logs import send_logs_to
from trimtab.run.masking import Masker
from trimtab.run.messages import Order, Report, failure
from trimtab.run.proxy.client import RunClient
from trimtab.run.proxy.entrances import Entrances
from trimtab.run.proxy.implied import RecordingClient
from trimtab.run.proxy.server import Proxy
from trimtab.run.proxy.session import Session
from trimtab.run.uplink import Uplink
from trimtab.run.variables import RefusedError, Variables, extra_vars, hints, needs_shape
from trimtab.system.deadline import SharedDeadline

if TYPE_CHECKING:
    from trimtab.run.planning.planner import Planner

log = structlog.get_logger(logger_name="reconciler")


def main(keeper: socket.socket, deadline: int, *descriptors: int) -> None:
    """The process ends with this call, so nothing is tidied up."""
    link, secure, plain = (socket.socket(fileno=each) for each in descriptors)

    async def work() -> None:
        uplink = Uplink()
        order = await uplink.connect(link)
        send_logs_to(uplink)
        fence = LeaseFence(order.lease, SharedDeadline(deadline))
        session = Session(order.owner, order.watch, fence, Masker(), order.token, uplink)
        await uplink.report(
            await _Run(order, session, Entrances(order, secure, plain)).play(keeper)
        )

    asyncio.new_event_loop().run_until_complete(work())


class _Run:
    def __init__(self, order: Order, session: Session, entrances: Entrances) -> None:
        self._order, self._session, self._entrances = order, session, entrances
        self._findings = FindingsFile("TRIMTAB_FINDINGS")
        self._witnessed = FindingsFile(REPORT_VARIABLE)
        self._follower = Follower(order, session.mask, session.uplink, session.footprint)
        session.on_lack = self._follower.lacked
        self._planner: Planner | None = None
        self._client = self._new_client()
        self._client.on_ended = self._follower.profile.called
        self._discovery, self._schemas = Discovery(self._client), Schemas(self._client)
        self._discovery.known.update(order.served)
        if order.schema:
            self._schemas.known[order.watch.gvk] = order.schema
        session.uplink.on_api, session.uplink.on_replay = (
            self._client.take_api,
            self._follower.replay,
        )
        session.uplink.listen()

    def _new_client(self) -> RunClient:
        order, session, on_request = self._order, self._session, self._follower.tasks.requested
        if order.settings.record_rights:
            return RecordingClient(order, session.uplink, self._follower.tasks)
        if not order.plan:
            return RunClient(order, session.uplink, on_request)
        from trimtab.run.planning.planner import Planner  # which an operator has no use for

        self._planner = Planner(order, session, on_request)
        return self._planner.client

    async def play(self, keeper: socket.socket) -> Report:
        order, session = self._order, self._session
        self._hide_what_it_is_given()
        try:
            variables = await self._variables()
            report = self._judge(await self._execute(variables, keeper), variables)
        except RefusedError as error:
            report = failure(session.mask(str(error)), self._elapsed)
        except Exception as error:
            log.exception("A run's process met a fault")
            report = failure(f"A fault in the runner: {type(error).__name__}", self._elapsed)
        self._keep_record(report)
        learnt = self._discovery.known.items()
        schema = self._schemas.known.get(order.watch.gvk)
        if self._planner:  # the kinds that it has learnt of may not exist
            return replace(report, forecast=self._planner.forecast())
        return replace(
            report,
            responses=self._client.responses,
            served={group: each for group, each in learnt if each is not order.served.get(group)},
            schema=None if schema is order.schema else schema,
        )

    def _hide_what_it_is_given(self) -> None:
        order, mask, watch = self._order, self._session.mask, self._order.watch
        mask.hide(order.token)
        mask.hide_environment(order.settings.environment)
        finalizers = watch.finalizer.vars if watch.finalizer else {}
        mask.hide_variables([watch.vars, finalizers])
        if not objects.is_too_deep(order.resource):
            mask.hide_variables(order.resource.get("spec"))
        if watch.gvk == SECRET:
            mask.hide_secret(order.resource)
        mask.follow(self._findings.read)

    @property
    def _elapsed(self) -> float:
        return time.monotonic() - self._order.began

    async def _variables(self) -> Variables:
        watch, obj = self._order.watch, self._order.resource
        try:
            shape = await self._schemas.shape(watch.gvk) if needs_shape(watch, obj) else UNKNOWN
        except KubeError as error:
            problem = f"Cannot read the schema that tells fields from maps: {error}"
            raise RefusedError(problem) from None
        if shape is not UNKNOWN and watch.skip_unchanged:
            self._session.footprint.note_discovery(answers.SCHEMA, answers.of_shape(shape))
        variables = extra_vars(watch, obj, finalizing=self._order.finalizing, shape=shape)
        if variables.withheld:
            log.warning("A spec cannot set Ansible's own variables", keys=variables.withheld)
        return variables

    async def _execute(self, variables: Variables, keeper: socket.socket) -> Exit:
        order, session = self._order, self._session
        proxy = Proxy(
            self._client, self._discovery, session, inject_owner=order.settings.inject_owner_ref
        )

        def observe(event: Event) -> None:
            self._follower.observe(event)
            proxy.observe(event)
            if self._planner:
                self._planner.observe(event)

        try:
            order.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            return Exit(NOT_RUN, f"Unable to run reconciliation: {error}")
        channel = await Channel.over(keeper)
        play = channel.follow(self._job(variables), observe)
        playing = asyncio.create_task(
            self._planner.attend(play, channel.cancel) if self._planner else play
        )
        await asyncio.sleep(0)  # the job is sent, and Ansible starts while the proxy does
        self._connecting = asyncio.create_task(self._client.connect_ahead())
        async with proxy.serving(self._entrances):
            in_time, _ = await asyncio.wait([playing], timeout=order.watch.run_timeout or None)
            if not in_time:
                channel.cancel()
            ending = await playing or Exit(NOT_RUN, "The run has lost its keeper")
            if not in_time:
                allowed = format_duration(order.watch.run_timeout)
                return Exit(NOT_RUN, f"The run was killed at its runTimeout of {allowed}")
            try:
                await asyncio.gather(*(() if ending.cancelled else session.sharing))
            except KubeError as error:
                return replace(ending, problem=f"Cannot become an owner of what it keeps: {error}")
            return ending

    def _job(self, variables: Variables) -> Job:
        order, watch = self._order, self._order.watch
        finalizer = watch.finalizer if order.finalizing else None
        return Job(
            ident=order.ident,
            directory=order.directory,
            content=(finalizer or watch).content,
            variables=variables.values,
            environment={
                **order.environment,
                **self._findings.environment,
                **self._witnessed.environment,
                PROJECT_VARIABLE: f"{Path.cwd()}:{order.settings.watches_file.absolute().parent}",
                "TRIMTAB_RESOURCE": _identity(order),
                "TRIMTAB_METRICS_TOKEN": order.token,
            },
            verbosity=order.options.verbosity,
            arguments=order.settings.ansible_args,
            api=self._entrances.api,
        )

    def _judge(self, ending: Exit, variables: Variables) -> Report:
        follower, mask = self._follower, self._session.mask
        follower.stop(self._witnessed.read())
        verdict = follower.judge.verdict(ending.code, ending.problem)
        if not verdict.succeeded:
            advice = [*hints(variables, verdict.message), *follower.missing_rules(verdict)]
            message = "\n".join([verdict.message, *advice])
            files = {each.file for each in verdict.failures}
            verdict = replace(verdict, message=mask.apart_from(message, files))
        failures = tuple(
            replace(each, task=mask(each.task), message=mask(each.message))
            for each in verdict.failures
        )
        slowest = follower.progress.slowest(self._elapsed)
        return Report(
            replace(verdict, failures=failures),
            self._elapsed,
            follower.progress.requeue_after,
            self._session.footprint,
            self._session.write_count,
            tuple(each._replace(task=mask(each.task)) for each in slowest),
            ending.ordinary_path,
            stopped=ending.cancelled,
            profile=follower.profile.close(time.time(), mask),
        )

    def _keep_record(self, report: Report) -> None:
        if opening := self._order.record:
            with suppress(OSError):  # the controller then tries, and warns
                summary = {**opening, **records.closing(report)}
                records.store(self._order.directory, summary, self._follower.printed())


def _identity(order: Order) -> str:
    key, resource = order.owner.key, order.owner.resource
    return json.dumps(
        {
            "apiVersion": key.gvk.api_version,
            "kind": key.gvk.kind,
            "namespace": key.namespace,
            "name": key.name,
            "uid": objects.uid(resource),
            "generation": objects.generation(resource),
        }
    )
