# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""One router from start to end: check, rehearse, try, write, wait, prove, and roll back."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from .._apply.applier import Applier
from .._apply.deletion import DeletionRule
from .._apply.rollback import earlier_manifests
from .._readiness.waiter import Waiter, is_dry
from .._rules.conditions import condition
from .._rules.errors import ApiError, Error, InputError, RolloutError
from .._rules.objects import Object, Ref, dig
from .._task.changes import Change
from .._task.task import Task
from . import credentials, manifests, survey, trial
from .certificate import KeyPair, read_given
from .examiner import Examiner
from .model import FIELD_MANAGER, Router, Workload
from .options import parse_router
from .preflight import Preflight, check_input
from .removal import prune, remove
from .verify import check_verifiable, verify
from .workload import annotate


def ensure_router(task: Task) -> dict[str, Any]:
    params, now = task.params, datetime.now(UTC)
    if params["state"] == "absent":
        trial.sweep(task, params["name"], params["namespace"])
        remove(task)
        return {}
    try:  # Whatever is wrong with the input alone is refused before the cluster is asked.
        router = parse_router(params)
        certificate = read_given(params["certificate"], now)
        check_input(task, router, certificate, now)
        return _Installation(task, router).run(certificate, now)
    except InputError as error:
        message = f"Router {params['namespace']}/{params['name']}: {error}"
        raise InputError(message, **error.details) from None


class _Installation:
    def __init__(self, task: Task, router: Router) -> None:
        self.task, self.client, self.params, self.router = task, task.client, task.params, router
        self.preflight = Preflight(task, router)
        self.workload = self.preflight.workload
        self.ref = Ref.of(self.workload.deployment)
        self.verifies = bool(self.params["verify"] or self.params["verify_url"])
        self.waits = self.params["wait"] and not is_dry(task)
        self.examiner = Examiner(task, router.program)

    def run(self, certificate: KeyPair | None, now: datetime) -> dict[str, Any]:
        result: dict[str, Any] = {
            "replicas": self.workload.deployment["spec"]["replicas"],
            "listeners": [asdict(each) for each in self.workload.listeners],
            "edits": self.workload.edits,
        }
        shared, namespace = self.preflight.shared_objects(), self.preflight.namespace
        if self.verifies:
            check_verifiable(self.workload, namespace, self.params["verify_url"])
        own = self._own_objects(certificate, now)
        self.preflight.check_ownership(own)
        steps = self._applier().plan([*shared, *own])
        changes = {s.ref: s.change for s in steps if s.change.action != "unchanged"}
        if self.ref in changes:
            self.preflight.check_kept_certificate(own)
        self.preflight.check_placement(changing=self.ref in changes)
        trial.sweep(self.task, self.router.name, self.router.namespace)
        written: Sequence[Change] = ()
        try:
            live = self.preflight.live
            if live and self.waits and self.params["trial"] and trial.is_due(live, changes):
                proof = trial.Trial(self.task, self.workload, self.examiner, live, changes)
                result["trial"] = proof.run(namespace)
            old = {Ref.of(pod) for pod in self._serving_pods()} if self.waits else set()
            applier = self._applier()  # The timeout starts anew.
            written = applier.write(steps)
            if self.waits:
                result |= self._await_service(applier, old, trial.has_secret(changes))
        except RolloutError as error:
            raise self._failure(error, written, result) from None
        prune(self.task, self.workload, own)
        return result

    def _applier(self) -> Applier:
        waiter = Waiter(self.task, self.examiner.examine)
        return Applier(self.task, waiter, FIELD_MANAGER, DeletionRule(self.client))

    def _own_objects(self, certificate: KeyPair | None, now: datetime) -> list[Object]:
        router, workload, params = self.router, self.workload, self.params

        def live_secret(suffix: str) -> Object | None:
            return self.client.get(Ref("v1", "Secret", router.name + suffix, router.namespace))

        stats = None
        if "stats_password" in router.program.options:
            login = params["stats_username"], params["stats_password"]
            stats = credentials.stats_secret(router, *login, live_secret("-stats"))
        live_tls = live_secret("-certs")
        tls = credentials.certificate_secret(router, certificate, live_tls, now)
        reloads = router.program.reloads_certificate(workload.image)
        _restart_on_change(workload, [stats] if reloads else [stats, tls or live_tls])
        return [
            *manifests.rights(workload),
            *filter(None, (tls, stats)),
            *manifests.services(workload),
            manifests.disruption_budget(workload),
            *router.program.objects(workload),
            workload.deployment,
            *([manifests.canary(workload)] if self.verifies else ()),
        ]

    def _serving_pods(self) -> list[Object]:
        with suppress(ApiError):  # Their logs are evidence, which an account may do without.
            return survey.serving_pods(self.client, self.workload.deployment)
        return []

    def _await_service(self, applier: Applier, old: set[Ref], new_secret: bool) -> dict[str, Any]:
        applier.waiter.until_ready([self.ref])
        pods = self._serving_pods()
        self.examiner.require_clean_logs(
            [pod for pod in pods if Ref.of(pod) not in old], are_new=True
        )
        if not new_secret:  # Until that reaches them, they may rightly complain of the old one.
            self.examiner.require_clean_logs(
                [pod for pod in pods if Ref.of(pod) in old], are_new=False
            )
        if self.workload.deployment["spec"]["replicas"]:
            applier.waiter.until_ready(self.router.program.awaited(self.workload))
        if not self.verifies:
            return {}
        url, grace = self.params["verify_url"], self.params["grace"]
        return {"verified": verify(self.client, self.workload, url, grace)}

    def _failure(self, error: Error, written: Sequence[Change], result: Object) -> Error:
        """Undo the update if the router served before it, and say how that went."""
        own = manifests.owned_refs(self.router.program, self.router.name, self.router.namespace)
        undo = earlier_manifests([change for change in written if change.ref in own], FIELD_MANAGER)
        served = dig(self.preflight.live, "status", "availableReplicas")
        message, rolled_back = str(error), False
        if self.params["rollback"] and undo and served:
            try:
                self._roll_back(undo)
            except Error as second:
                message += f"\nRolling back failed too: {second}"
            else:
                message += "\nThe update was rolled back, and the earlier router is ready again."
                rolled_back = True
        return RolloutError(message, **result, **error.details, rolled_back=rolled_back)

    def _roll_back(self, undo: Sequence[Object]) -> None:
        failed = [
            pod
            for pod in survey.pods_of(self.client, self.workload.deployment)
            if condition(pod, "Ready").get("status") != "True"
            and not dig(pod, "metadata", "deletionTimestamp")
        ]
        applier = self._applier()
        applier.apply(undo)
        # They have no connections to drain, yet would hold the host ports while they wait for that.
        for pod in failed:
            with suppress(ApiError):
                path = self.client.path(Ref.of(pod))
                self.client.request("DELETE", path, body={"gracePeriodSeconds": 1})
        applier.waiter.until_ready([self.ref])


def _restart_on_change(workload: Workload, secrets: Sequence[Object | None]) -> None:
    revisions = [dig(each, "metadata", "annotations", credentials.REVISION) for each in secrets]
    if mark := "-".join(filter(None, revisions)):
        annotate(workload.deployment, {"trimtab/secrets": mark})
