# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""All that is refused before any write, apart from what the server's dry run refuses."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime

from .._rules.errors import ApiError, InputError, refuse
from .._rules.objects import Object, Ref, dig
from .._task.task import Task
from . import credentials, manifests, survey
from .certificate import KeyPair, weaknesses
from .manifests import LEVELS, POD_SECURITY
from .model import Router, Site, Workload, container_of
from .ownership import trespasses
from .placement import Findings, assess
from .programs import program_in
from .workload import build_workload, workload_on


def check_input(task: Task, router: Router, certificate: KeyPair | None, now: datetime) -> None:
    """Refuse what could not work on any cluster."""
    workload = build_workload(router)
    warnings = router.program.check(workload)
    credentials.check_stats_login(task.params["stats_username"], task.params["stats_password"])
    warnings += _check_strength(workload, certificate, "certificate")
    for text in warnings:
        task.warn(f"Router {router.namespace}/{router.name}: {text}")
    if certificate and certificate.expires_soon(now):
        task.warn(f"The certificate of {router} expires on {certificate.expires:%Y-%m-%d}")


def _check_strength(workload: Workload, pair: KeyPair | None, origin: str) -> list[str]:
    """Refuse a certificate that is too weak for the image, and return warnings."""
    problems: list[str] = []
    warnings: list[str] = []
    for weakness, text in weaknesses(pair) if pair else ():
        is_tolerated = workload.router.program.tolerates(weakness, workload.image)
        (warnings if is_tolerated else problems).append(f"{origin}: {text}")
    refuse(problems)
    return warnings


class Preflight:
    """Reads the cluster, fits the router to it, and refuses what cannot work there."""

    def __init__(self, task: Task, router: Router) -> None:
        self._task, self._client, self._router = task, task.client, router
        openshift = self._client.serves("security.openshift.io/v1", "SecurityContextConstraints")
        self._nodes = self._list_nodes()
        self.workload = workload_on(self._nodes, router, openshift)
        self._ref = Ref.of(self.workload.deployment)
        self.live = self._client.get(self._ref)
        entries = task.params["alongside"] or ()
        self._listed = survey.planned_routers(entries, self._nodes, openshift)
        self._planned = [each for ref, each in self._listed.items() if each and ref != self._ref]
        wanted = manifests.namespace_for(self.workload, self._planned)
        self.namespace = self._client.get(Ref.of(wanted)) or wanted
        self._missing = [wanted] if self.namespace is wanted else []

    def shared_objects(self) -> list[Object]:
        """Return what is missing of the namespace, the account and the kinds that it serves."""
        self._check_type()
        self._check_pod_security()
        account = manifests.account(self._router)
        site = Site(self._client, self.live, self._planned, self._running(), self._warn)
        return [
            *self._missing,
            *([] if self._client.get(Ref.of(account)) else [account]),
            *self._router.program.survey(self.workload, site),
        ]

    def check_ownership(self, objects: Sequence[Object]) -> None:
        refs = [Ref.of(obj) for obj in objects]
        force = self._task.params["force_conflicts"]
        problems = trespasses(self._router, self._client.get_existing(refs), force=force)
        for other in self._planned:
            theirs = [*manifests.services(other), *other.router.program.objects(other)]
            problems += [
                f"{other.router} needs {ref} too. Give one of the two another name"
                for ref in map(Ref.of, theirs)
                if ref in refs
            ]
        refuse(problems)

    def check_kept_certificate(self, written: Sequence[Object]) -> None:
        """New pods must also load a certificate that this run does not write."""
        ref = Ref("v1", "Secret", f"{self._router.name}-certs", self._router.namespace)
        if ref not in map(Ref.of, written) and (secret := self._client.get(ref)):
            pair = credentials.kept_certificate(secret)
            for text in _check_strength(self.workload, pair, str(ref)):
                self._warn(text)

    def check_placement(self, *, changing: bool) -> None:
        deployment = self.workload.deployment
        try:
            others = survey.other_tenants(self._client, deployment, self._nodes, self._listed)
            findings = assess(deployment, self._nodes, others)
        except ApiError as error:
            if error.status != 403:
                raise
            findings = Findings(warnings=[f"the ports on the nodes were not checked: {error}"])
        # A router that stays as it is gains nothing from a refusal, say while a node is drained.
        refused = findings.conflicts if changing else []
        if changing and self._task.params["check_capacity"]:
            refused = refused + findings.shortages
        refuse(refused)
        for text in findings.conflicts + findings.shortages + findings.warnings:
            self._warn(text)

    def _warn(self, text: str) -> None:
        self._task.warn(f"Router {self._ref.namespace}/{self._ref.name}: {text}")

    def _list_nodes(self) -> Sequence[Object]:
        try:
            return self._client.list("v1", "Node")
        except ApiError as error:
            if error.status != 403:
                raise
            if self._router.replicas is None:
                raise InputError(
                    f"replicas: set it, since nodes cannot be counted: {error}"
                ) from None
            return ()

    def _running(self) -> list[Object]:
        try:
            routers = survey.running_routers(self._client)
        except ApiError as error:
            if error.status != 403:
                raise
            return []  # The check of the placement says so.
        return [each for each in routers if Ref.of(each) not in (self._ref, *self._listed)]

    def _check_type(self) -> None:
        running = program_in(container_of(self.live)) if self.live else None
        if running and running is not self._router.program:
            raise InputError(
                f"type: it runs as {running.type}, and as {self._router.program.type} it would "
                f"drop all that it serves. Set type: {running.type}, or remove the router first"
            )

    def _check_pod_security(self) -> None:
        level = dig(self.namespace, "metadata", "labels", POD_SECURITY)
        needed = manifests.security_level(self.workload)
        if level in LEVELS[: LEVELS.index(needed)] and not self.workload.openshift:
            what = "host networking and host ports" if self.workload.claims else "its privileges"
            raise InputError(
                f"the namespace enforces the Pod Security level {level}, which forbids {what}. "
                f"Label it {POD_SECURITY}={needed}, or use another"
            )
