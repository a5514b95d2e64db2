"""Plays one resource's role or playbook, with its own credential, and judges the result."""

import asyncio
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace

from trimtab.config.settings import Settings
from trimtab.engine import Engine, Event, Exit, Job
from trimtab.kube.errors import KubeError
from trimtab.kube.schemas import Schemas
from trimtab.model import objects
from trimtab.model.durations import format_duration
from trimtab.model.objects import SECRET, Object
from trimtab.model.shapes import UNKNOWN
from trimtab.run.observer import Observers, Output, Report, Run
from trimtab.run.progress import Progress
from trimtab.run.proxy.server import Proxy
from trimtab.run.proxy.session import Session
from trimtab.run.variables import RefusedError, extra_vars, hints, needs_shape
from trimtab.run.verdict import Judge, Verdict

_QUOTED_IN_VERDICTS = (
    "runner_on_failed",
    "runner_item_on_failed",
    "runner_on_unreachable",
    "error",
    "verbose",
)
_NOT_RUN = 254


def refused(run: Run, message: str) -> Report:
    """Report a failure from before Ansible could start."""
    return Report(Verdict(False, message, (), None), run.elapsed)


@dataclass(frozen=True)
class Player:
    engine: Engine
    proxy: Proxy
    schemas: Schemas
    observers: Observers
    settings: Settings
    environment: Mapping[str, str]
    """Given to every job, beside its own credential."""

    async def play(self, run: Run, obj: Object, session: Session) -> Report:
        try:
            needed = needs_shape(run.watch, obj)
            shape = await self.schemas.shape(run.key.gvk) if needed else UNKNOWN
            variables = extra_vars(run.watch, obj, finalizing=run.finalizing, shape=shape)
        except RefusedError as error:
            return refused(run, str(error))
        except KubeError as error:
            return refused(run, f"Cannot read the schema that tells fields from maps: {error}")
        if variables.withheld:
            run.log.warning("A spec cannot set Ansible's own variables", keys=variables.withheld)
        run.mask.hide(session.token)
        if run.key.gvk == SECRET:
            run.mask.hide_secret(obj)

        follower = _Follower(run, self.observers, self.settings.silent_run_warning)
        try:
            ending = await self._execute(run, variables.values, session, follower)
        finally:
            follower.stop()
        verdict = follower.judge.verdict(ending.code, ending.problem)
        if not verdict.succeeded:
            message = "\n".join([verdict.message, *hints(variables, verdict.message)])
            verdict = replace(verdict, message=run.mask(message))
        slowest = follower.progress.slowest(run.elapsed)
        return Report(
            verdict,
            run.elapsed,
            follower.progress.requeue_after,
            tuple(session.writes),
            tuple(each._replace(task=run.mask(each.task)) for each in slowest),
            ending.ordinary_path,
        )

    async def _execute(
        self, run: Run, variables: Object, session: Session, follower: "_Follower"
    ) -> Exit:
        def observe(event: Event) -> None:
            follower.observe(event)
            self.proxy.observe(session, event)

        watch = run.watch
        limit = asyncio.timeout(watch.run_timeout or None)
        try:
            run.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            async with self.proxy.admit(session) as api, limit:
                job = Job(
                    ident=run.ident,
                    directory=run.directory,
                    content=watch.finalizer.content
                    if run.finalizing and watch.finalizer
                    else watch.content,
                    variables=variables,
                    environment={
                        **self.environment,
                        "TRIMTAB_RESOURCE": _identity(run),
                        "TRIMTAB_METRICS_TOKEN": session.token,
                    },
                    verbosity=run.options.verbosity,
                    arguments=self.settings.ansible_args,
                    api=api,
                    label=run.key,
                )
                ending = await self.engine.run(job, observe)
                await asyncio.gather(*session.sharing)
                return ending
        except OSError as error:
            if limit.expired():
                allowed = format_duration(watch.run_timeout)
                return Exit(_NOT_RUN, f"The run was killed at its runTimeout of {allowed}")
            return Exit(_NOT_RUN, f"Unable to run reconciliation: {error}")


class _Follower:
    """Hands each event to all who need it, and notices when none come."""

    def __init__(self, run: Run, observers: Observers, patience: float) -> None:
        self.judge, self.progress = Judge(), Progress()
        self._run, self._observers, self._patience = run, observers, patience
        self._heard = run.elapsed
        self._alarm: asyncio.TimerHandle | None = None
        if patience:
            self._check_silence()

    def observe(self, event: Event) -> None:
        run = self._run
        self._heard = run.elapsed
        # Masked before the judge shortens it, since half a secret would no longer be recognised.
        quoted = event.get("event") in _QUOTED_IN_VERDICTS
        self.judge.observe(_masked(event, run) if quoted else event)
        self.progress.observe(event, self._heard)
        output = Output(event, run.mask)
        self._observers.tell(lambda observer: observer.output(run, output))

    def stop(self) -> None:
        if self._alarm:
            self._alarm.cancel()

    def _check_silence(self) -> None:
        silence = self._run.elapsed - self._heard
        if silence >= self._patience:
            task = self._run.mask(self.judge.current_task or "the start of the play")
            self._observers.tell(lambda observer: observer.silent(self._run, task, silence))
        wait = self._patience - silence % self._patience
        self._alarm = asyncio.get_running_loop().call_later(wait, self._check_silence)


def _masked(event: Event, run: Run) -> Event:
    data = event.get("event_data") or {}
    texts = {key: run.mask.within(data[key]) for key in ("res", "task") if key in data}
    return {
        **event,
        "stdout": run.mask(event.get("stdout") or ""),
        "event_data": {**data, **texts},
    }


def _identity(run: Run) -> str:
    key = run.key
    return json.dumps(
        {
            "apiVersion": key.gvk.api_version,
            "kind": key.gvk.kind,
            "namespace": key.namespace,
            "name": key.name,
            "uid": objects.uid(run.resource),
            "generation": objects.generation(run.resource),
        }
    )
