# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Proves an update in one pod that gets no traffic, before anything of the router is written."""

from __future__ import annotations

import re
import secrets
import signal
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace

from .._kube.client import Client
from .._readiness.diagnosis import Finding
from .._readiness.state import Patience, waiting
from .._readiness.wait import Deadline, Progress, wait_until_gone
from .._readiness.waiter import is_dry
from .._rules.conditions import condition
from .._rules.errors import ApiError, Error, RolloutError
from .._rules.objects import Object, Ref, dig
from .._task.changes import Change
from .._task.task import Task
from . import manifests
from .examiner import UNKNOWN, Examiner, failure
from .model import Workload
from .trial_objects import LIFE_SECONDS, TRIAL_OF, TrialObjects, rights_refs
from .verify import RELOAD_SECONDS, Answer, canary_listener, get_via_api

_RENEWAL_SECONDS = 10
_REMOVAL_SECONDS = 30
_SETTLING_SECONDS = 3  # For a log to show what went wrong at the start.
_NO_ROUTE = re.compile("timeout|timed out|no route to host|unreachable", re.IGNORECASE)
_NO_HANDSHAKE = re.compile("tls: (handshake failure|protocol version|internal error)")
_WAY_ROUND = "To update without a trial, set trial to false"


def is_due(live: Object, changes: Mapping[Ref, Change]) -> bool:
    """Say whether a router that has traffic to lose would get new pods or a new certificate."""
    new = changes[Ref.of(live)].current if Ref.of(live) in changes else live
    is_new = dig(new, "spec", "template") != live["spec"]["template"] or has_secret(changes)
    has_traffic = dig(live, "status", "availableReplicas") and dig(new, "spec", "replicas")
    return bool(is_new and has_traffic)


def has_secret(changes: Mapping[Ref, Change]) -> bool:
    return any(ref.kind == "Secret" for ref in changes)


def sweep(task: Task, name: str, namespace: str) -> None:
    """Remove what a run that was killed has left of its trial."""
    if is_dry(task):
        return
    client = task.client
    try:
        for job in client.list("batch/v1", "Job", namespace, labels=f"{TRIAL_OF}={name}"):
            _remove(client, [Ref.of(job)], job)
        _remove(client, [Ref.of(obj) for obj in client.get_existing(rights_refs(name, namespace))])
    except (ApiError, RolloutError) as error:
        if getattr(error, "status", None) != 403:  # An account without the rights has started none.
            task.warn(f"An earlier trial was not fully removed: {error}")


class Trial:
    """The pod belongs to a Job whose deadline the run keeps moving, so it never outlives the run.

    That Job owns the rest, apart from a ClusterRole and its binding, which it cannot.
    """

    def __init__(
        self,
        task: Task,
        workload: Workload,
        examiner: Examiner,
        live: Object,
        changes: Mapping[Ref, Change],
    ) -> None:
        self._task, self._client, self._examiner = task, task.client, examiner
        self._workload, self._grace = workload, task.params["grace"]
        name = f"{workload.router.name[:50]}-trial-{secrets.token_hex(3)}"
        self._objects = TrialObjects(workload, name, live, changes)
        self._made: list[Ref] = []
        self._job: Object = {}

    def run(self, namespace: Object) -> Object:
        """Return how the pod was judged, or raise RolloutError."""
        started = time.monotonic()
        try:
            with _exiting_on_signals(), self._job_kept_alive():
                pod = self._await_pod(Deadline(self._task.params["timeout"]))
                self._examiner.require_clean_logs([pod], are_new=True)
                if obstacle := self._obstacle(namespace) or self._request(Ref.of(pod)):
                    time.sleep(_SETTLING_SECONDS)
                self._examiner.require_clean_logs([pod], are_new=True)
                self._await_pod(Deadline(self._grace))  # It may have crashed since.
        except RolloutError as error:
            message = f"The update failed its trial, so the router was left as it was.\n{error}"
            raise RolloutError(message, **error.details, trial={"passed": False}) from None
        except ApiError as error:
            raise Error(
                f"The update of {self._workload.router} cannot be tried, so it was not made: "
                f"{error}. {_WAY_ROUND}"
            ) from None
        result = {"passed": True, "pod": Ref.of(pod).name, "judged_by": "request"}
        if obstacle:
            judge = "log" if self._examiner.has_read_a_log else "readiness"
            result |= {"judged_by": judge, "reason": obstacle}
            self._task.warn(
                f"The trial of {self._workload.router} was judged by its {judge}, and not by a "
                f"request: {obstacle}"
            )
        return result | {"seconds": round(time.monotonic() - started, 1)}

    @contextmanager
    def _job_kept_alive(self) -> Iterator[None]:
        ended = threading.Event()
        try:
            self._start()
            threading.Thread(target=self._renew, args=[ended], daemon=True).start()
            yield
        finally:
            ended.set()
            try:
                _remove(self._client, self._made, self._job)
            except Error as error:
                self._task.warn(f"The trial was not fully removed; the next run does that: {error}")

    def _start(self) -> None:
        account = self._client.get(self._objects.router_account)
        services = self._client.list("v1", "Service", self._workload.router.namespace)
        job, needed = self._objects.job_and_needs(account, services)
        self._job = self._create(job)
        for obj in needed:
            self._create(obj)
        self._client.patch(Ref.of(self._job), {"spec": {"suspend": False}})

    def _create(self, obj: Object) -> Object:
        ref = Ref.of(obj)
        self._made.append(ref)  # First, since a request that is interrupted may still succeed.
        try:
            return self._client.create(self._objects.owned(obj, self._job))
        except ApiError:
            self._made.remove(ref)
            raise

    def _renew(self, ended: threading.Event) -> None:
        started = time.monotonic()
        while not ended.wait(_RENEWAL_SECONDS):
            life = int(time.monotonic() - started) + LIFE_SECONDS
            with suppress(Error):
                self._client.patch(Ref.of(self._job), {"spec": {"activeDeadlineSeconds": life}})

    def _await_pod(self, deadline: Deadline) -> Object:
        progress = Progress(waiting("the trial pod has not started"), time.monotonic())
        while True:
            pod = next(iter(_pods(self._client, self._job)), None)
            is_up = condition(pod or {}, "ContainersReady").get("status") == "True"
            if pod and is_up and not _has_exited(pod):
                return pod
            subject = pod or self._client.get(Ref.of(self._job))
            if not subject or condition(subject, "Failed").get("status") == "True":
                raise Error(
                    f"{Ref.of(self._job)} was ended, perhaps by another run for this router"
                )
            findings = self._examiner.examine(self._client, subject)
            progress.note([_in_a_trial(each, pod) for each in findings], now := time.monotonic())
            if doom := progress.doom(now, self._grace):
                raise failure(Ref.of(subject), doom)
            if deadline.passed():
                guess = progress.best_guess()
                late = f"after {deadline.seconds:g} s, {guess.message}"
                raise failure(Ref.of(subject), replace(guess, message=late))
            time.sleep(min(1, deadline.left()))

    def _obstacle(self, namespace: Object) -> str:
        program = self._workload.router.program
        obstacles = program.obstacles(self._workload, namespace, by_url=False)
        return "; ".join(each.reason for each in obstacles)

    def _request(self, pod: Ref) -> str:
        """Require an answer through the pod, or return why no request can reach it."""
        workload, objects = self._workload, self._objects
        host = manifests.canary_host(objects.name, pod.namespace)

        def get(listener: str) -> Answer:
            return get_via_api(self._client, workload, pod, listener, host)

        if not (control := get("stats")).status:
            return f"the API server does not pass requests on to the pod: {control.reason}"
        try:  # Only now, since the running routers reload for a new Route.
            for obj in objects.canary(host):
                self._create(obj)
        except ApiError as error:
            return f"its canary cannot be made: {error}"
        deadline = Deadline(self._grace + RELOAD_SECONDS)
        while (answer := get(listener := canary_listener(workload))).status != 200:
            if not answer.status and _NO_ROUTE.search(answer.reason):
                return f"the API server cannot reach the pod's {listener} port: {answer.reason}"
            if deadline.passed():
                raise self._unanswered(pod, f"a request for {host} got {answer}")
            time.sleep(0.5)
        is_open = not workload.router.program.demands_client_certificate(workload)
        if is_open and _NO_HANDSHAKE.search((answer := get("https")).reason):
            raise self._unanswered(pod, f"a request over TLS got {answer}")
        return ""

    def _unanswered(self, pod: Ref, what: str) -> RolloutError:
        self._examiner.require_clean_logs(_pods(self._client, self._job), are_new=True, grace=0)
        text = f"it runs, but {what}. {UNKNOWN}"
        return failure(pod, Finding("not_serving", "Running", text, "", pod=pod.name))


def _in_a_trial(finding: Finding, pod: Object | None) -> Finding:
    """Giving up costs no traffic here, so nothing gets the time that a rollout gives it."""
    if finding.cause == "rbac" and "/status" in finding.message:  # That right is withheld.
        finding = Finding("not_ready", "NotReady", f"it is not ready. {UNKNOWN}", "")
    if pod and _has_exited(pod):
        return replace(finding, patience=Patience.NONE)
    if finding.cause in ("quota", "unschedulable"):
        remedy = f"The trial needs room for one pod more. {finding.remedy} {_WAY_ROUND}."
        return replace(finding, remedy=remedy)
    if finding.cause == "bad_image" and finding.patience is Patience.ENDLESS:
        return replace(finding, patience=Patience.NORMAL)
    return finding


def _has_exited(pod: Object) -> bool:
    return any(
        status.get("restartCount") or dig(status, "state", "terminated")
        for status in dig(pod, "status", "containerStatuses", default=())
        if status["name"] == pod["spec"]["containers"][0]["name"]
    )


def _pods(client: Client, job: Object) -> list[Object]:
    selector = f"job-name={job['metadata']['name']}"
    return [*client.list("v1", "Pod", job["metadata"]["namespace"], labels=selector)]


def _remove(client: Client, refs: list[Ref], job: Object | None = None) -> None:
    for ref in refs:  # The Job first, since it owns the others.
        client.delete(ref)
    if job:
        wait_until_gone(client, _pods(client, job), Deadline(_REMOVAL_SECONDS))


def _exit(number: int, frame: object) -> None:
    raise SystemExit(128 + number)


@contextmanager
def _exiting_on_signals() -> Iterator[None]:
    """Ansible ends a module with a signal, by default with no chance to clean up."""
    numbers = (signal.SIGTERM, signal.SIGHUP)
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    earlier = [signal.signal(each, _exit) for each in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, earlier, strict=True):
            signal.signal(number, handler)
