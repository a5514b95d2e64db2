# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""One router from start to end: check, rehearse, write, wait, prove, and roll back on failure."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from .._apply.applier import Applier
from .._apply.deletion import DeletionRule
from .._apply.rollback import earlier_manifests
from .._kube.client import Client
from .._readiness.waiter import Waiter
from .._rules.conditions import condition
from .._rules.errors import ApiError, Error, InputError, RolloutError, refuse
from .._rules.objects import Object, Ref, dig
from .._rules.workloads import pod_spec
from .._task.changes import Change
from .._task.task import Task
from . import credentials, manifests, survey
from .certificate import KeyPair, read_given
from .options import Router, parse_router
from .placement import Findings, assess, eligible
from .ports import claims, older_than
from .route_crd import ROUTE_API, ROUTE_CRD, route_crd
from .verify import check_verifiable, verify
from .workload import MANAGED_BY, Workload, build_workload

_WORKLOADS = (
    *(("apps", kind) for kind in ("Deployment", "DaemonSet", "StatefulSet")),
    *(("batch", kind) for kind in ("Job", "CronJob")),
)
_FIELD_MANAGER = "trimtab-router"
_RELOADS_CERTIFICATE_SINCE = (4, 9)


def ensure_router(task: Task) -> dict[str, Any]:
    if task.params["state"] == "absent":
        _remove(task)
        return {}
    params, now = task.params, datetime.now(UTC)
    try:  # Whatever is wrong with the input alone is refused before the cluster is asked.
        router = parse_router(params)
        build_workload(router)
        certificate = read_given(params["certificate"], now)
        credentials.check_stats_login(params["stats_username"], params["stats_password"])
        if certificate and certificate.expires_soon(now):
            task.warn(f"The certificate of {router} expires on {certificate.expires:%Y-%m-%d}")
        return _Installation(task, router).run(certificate, now)
    except InputError as error:
        message = f"Router {params['namespace']}/{params['name']}: {error}"
        raise InputError(message, **error.details) from None


class _Installation:
    def __init__(self, task: Task, router: Router) -> None:
        self.task, self.client, self.params, self.router = task, task.client, task.params, router
        self.openshift = self.client.serves(
            "security.openshift.io/v1", "SecurityContextConstraints"
        )
        self.nodes = self._nodes()
        replicas = router.replicas
        if replicas is None:
            replicas = len(eligible(build_workload(router).pod, self.nodes)) or 1
        self.workload = build_workload(router, replicas=replicas, openshift=self.openshift)
        self.ref = Ref.of(self.workload.deployment)
        self.verifies = bool(self.params["verify"] or self.params["verify_url"])
        self.canary = manifests.canary(router, self.workload)

    def run(self, certificate: KeyPair | None, now: datetime) -> dict[str, Any]:
        result: dict[str, Any] = {
            "replicas": self.workload.deployment["spec"]["replicas"],
            "listeners": [asdict(each) for each in self.workload.listeners],
            "edits": self.workload.edits,
        }
        own = self._own_objects(certificate, now)
        applier = _applier(self.task)
        steps = applier.plan([*self._shared_objects(), *own])
        self._check_placement(
            any(s.ref == self.ref and s.change.action != "unchanged" for s in steps)
        )
        written = applier.write(steps)
        if self.params["wait"] and not self.task.check_mode:
            try:
                result |= self._await_service(applier)
            except RolloutError as error:
                raise self._failure(error, written, result) from None
        # A certificate that was given in an earlier run is absent from `own`, and still in use.
        unused = set(manifests.owned_refs(self.router.name, self.router.namespace))
        unused -= {Ref.of(obj) for obj in own}
        _delete(
            self.task, _ours(self.task, [ref for ref in sorted(unused) if ref.kind != "Secret"])
        )
        return result

    def _nodes(self) -> Sequence[Object]:
        try:
            return self.client.list("v1", "Node")
        except ApiError as error:
            if error.status != 403:
                raise
            if self.router.replicas is None:
                raise InputError(
                    f"replicas: set it, since nodes cannot be counted: {error}"
                ) from None
            return ()

    def _shared_objects(self) -> list[Object]:
        """Return what is missing of the namespace, the account and the Route kind."""
        wanted = manifests.namespace_for(self.router, self.workload)
        live = self.client.get(Ref.of(wanted))
        self._check_pod_security(live or wanted)
        if self.verifies:
            check_verifiable(self.workload, live or wanted, self.params["verify_url"])
        objects = [] if live else [wanted]
        if not self.client.get(Ref.of(account := manifests.account(self.router))):
            objects.append(account)
        if not self.client.serves(ROUTE_API, "Route") or _ours(self.task, [ROUTE_CRD]):
            objects.append(route_crd())
        return objects

    def _own_objects(self, certificate: KeyPair | None, now: datetime) -> list[Object]:
        router, workload, params = self.router, self.workload, self.params

        def live_secret(suffix: str) -> Object | None:
            return self.client.get(Ref("v1", "Secret", router.name + suffix, router.namespace))

        login = params["stats_username"], params["stats_password"]
        stats = credentials.stats_secret(router, *login, live_secret("-stats"))
        live_tls = live_secret("-certs")
        tls = credentials.certificate_secret(router, certificate, live_tls, now)
        read_at_start: list[Object | None] = [stats]
        if older_than(workload.image, _RELOADS_CERTIFICATE_SINCE):
            read_at_start.append(tls or live_tls)
        _restart_on_change(workload, read_at_start)
        return [
            *manifests.rights(router, workload, self.openshift),
            *([tls] if tls else ()),
            stats,
            *manifests.services(router, workload),
            manifests.disruption_budget(router, workload),
            workload.deployment,
            *([self.canary] if self.verifies else ()),
        ]

    def _check_pod_security(self, namespace: Object) -> None:
        label = "pod-security.kubernetes.io/enforce"
        level = dig(namespace, "metadata", "labels", label, default="privileged")
        if level != "privileged" and claims(self.workload.pod) and not self.openshift:
            raise InputError(
                f"the namespace enforces the Pod Security level {level}, which forbids host "
                f"networking and host ports. Label it {label}=privileged, or use another"
            )

    def _check_placement(self, changing: bool) -> None:
        deployment = self.workload.deployment
        try:
            others = survey.other_tenants(
                self.client, deployment, self.nodes, self.params["alongside"] or ()
            )
            findings = assess(deployment, self.nodes, others)
        except ApiError as error:
            if error.status != 403:
                raise
            findings = Findings(warnings=[f"the ports on the nodes were not checked: {error}"])
        # A router that stays as it is gains nothing from a refusal, say while a node is drained.
        refused = findings.conflicts if changing else []
        if changing and self.params["check_capacity"]:
            refused = refused + findings.shortages
        refuse(refused)
        for text in findings.conflicts + findings.shortages + findings.warnings:
            self.task.warn(f"Router {self.ref.namespace}/{self.ref.name}: {text}")

    def _await_service(self, applier: Applier) -> dict[str, Any]:
        applier.waiter.until_ready([self.ref])
        if not self.verifies:
            return {}
        url, grace = self.params["verify_url"], self.params["grace"]
        return {"verified": verify(self.client, self.workload, self.canary, url, grace)}

    def _failure(self, error: Error, written: Sequence[Change], result: Object) -> Error:
        """Undo the update if the router served before it, and say how that went."""
        before = next(change.previous for change in written if change.ref == self.ref)
        own = manifests.owned_refs(self.router.name, self.router.namespace)
        undo = earlier_manifests(
            [change for change in written if change.ref in own], _FIELD_MANAGER
        )
        message, rolled_back = str(error), False
        if self.params["rollback"] and undo and dig(before, "status", "availableReplicas"):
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
        applier = _applier(self.task)
        applier.apply(undo)
        # They have no connections to drain, yet would hold the host ports for 45 s more.
        for pod in failed:
            with suppress(ApiError):
                path = self.client.path(Ref.of(pod))
                self.client.request("DELETE", path, body={"gracePeriodSeconds": 1})
        applier.waiter.until_ready([self.ref])


def _restart_on_change(workload: Workload, secrets: Sequence[Object | None]) -> None:
    revisions = [dig(each, "metadata", "annotations", credentials.REVISION) for each in secrets]
    header = workload.deployment["spec"]["template"]["metadata"]
    header["annotations"] = {
        **(header.get("annotations") or {}),
        "trimtab/secrets": "-".join(filter(None, revisions)),
    }


def _remove(task: Task) -> None:
    """Delete the router's own objects, and its account unless something else runs as it."""
    client, name, namespace = task.client, task.params["name"], task.params["namespace"]
    refs = manifests.owned_refs(name, namespace)
    ours = _ours(task, refs)
    pods: Sequence[Object] = ()
    if refs[0] in ours and (deployment := client.get(refs[0])):
        pods = survey.pods_of(client, deployment)
        account = dig(deployment, "spec", "template", "spec", "serviceAccountName")
        if account and account not in _other_accounts(client, deployment):
            ours += _ours(task, [Ref("v1", "ServiceAccount", account, namespace)])
    _delete(task, ours)
    is_gone = any(change.ref == refs[0] for change in task.changes)
    if task.params["wait"] and is_gone:  # Until then their ports are taken.
        Waiter(task).until_gone(pods)


def _other_accounts(client: Client, router: Object) -> set[str]:
    """Return the accounts that the namespace's other workloads run as."""
    namespace = router["metadata"]["namespace"]
    return {
        dig(pod_spec(each), "serviceAccountName")
        for group, kind in _WORKLOADS
        for each in client.list(f"{group}/v1", kind, namespace)
        if each["metadata"]["uid"] != router["metadata"]["uid"]
    }


def _applier(task: Task) -> Applier:
    return Applier(task, Waiter(task), _FIELD_MANAGER, DeletionRule(task.client))


def _delete(task: Task, refs: Sequence[Ref]) -> None:
    applier = _applier(task)
    applier.delete(refs)
    for each in applier.kept.values():
        task.warn(f"Kept {each}")
        task.reported.setdefault("kept", []).append(each.as_result())


def _ours(task: Task, refs: Sequence[Ref]) -> list[Ref]:
    """Return those of the objects that exist and were made by this module."""
    return [
        Ref.of(obj)
        for obj in task.client.get_existing(refs)
        if MANAGED_BY.items() <= dig(obj, "metadata", "labels", default={}).items()
    ]
