# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Says why a router's pod does not work, in its program's own words. No cause, no remedy."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from .._kube.client import Client
from .._readiness import evidence
from .._readiness.diagnosis import Finding, one_line, render
from .._readiness.pod_secrets import read_secrets_of
from .._readiness.state import Patience
from .._rules.errors import Error, RolloutError
from .._rules.objects import Object, Ref
from .._task.task import Task
from .model import Complaint, Program

UNKNOWN = "The cause is not known"
_UNEXPLAINED = ("crash_loop", "not_ready")
_LOG_LINES = 2000  # A router logs each failed probe, which soon buries the cause.
_PODS_EXAMINED = 3


@dataclass(frozen=True)
class ProgramFinding(Finding):
    setting: str | None = None


class Examiner:
    def __init__(self, task: Task, program: Program) -> None:
        self._client, self._grace, self._program = task.client, task.params["grace"], program
        self.has_read_a_log = False

    def examine(self, client: Client, obj: Object) -> list[Finding]:
        """Return what is wrong with a pod that is not ready, or with a workload's pods."""
        namespace = Ref.of(obj).namespace
        return [
            self._explained(each, namespace) if each.cause in _UNEXPLAINED else each
            for each in evidence.examine(client, obj)
        ]

    def require_clean_logs(
        self, pods: Sequence[Object], *, are_new: bool, grace: float | None = None
    ) -> None:
        """Raise RolloutError if an error stands in the log of a ready pod for `grace` seconds."""
        deadline = time.monotonic() + (self._grace if grace is None else grace)
        for pod in pods[:_PODS_EXAMINED]:
            while (found := self._complaint(pod)) and (are_new or not found.ends_unannounced):
                if time.monotonic() >= deadline:
                    running = Finding("", "Running", "", "", pod=pod["metadata"]["name"])
                    raise failure(Ref.of(pod), _with(running, found))
                time.sleep(1)

    def _explained(self, finding: Finding, namespace: str) -> Finding:
        pod, complaint = None, None
        if finding.pod and (finding.log or finding.exit_code is not None):
            with suppress(Error):
                pod = self._client.get(Ref("v1", "Pod", finding.pod, namespace))
        if pod and (complaint := self._complaint(pod)) is None and finding.exit_code is not None:
            complaint = self._complaint(pod, previous=True)
        if complaint:
            return _with(finding, complaint)
        return replace(finding, message=f"{finding.message}. {UNKNOWN}", remedy="")

    def _complaint(self, pod: Object, *, previous: bool = False) -> Complaint | None:
        container = pod["spec"]["containers"][0]
        try:
            ref, name = Ref.of(pod), container["name"]
            log = self._client.log(ref, name, previous=previous, lines=_LOG_LINES)
        except Error:  # Evidence is optional, as in every diagnosis.
            return None
        self.has_read_a_log = True
        if complaint := self._program.complaint(log, container):
            read_secrets_of(self._client, pod)
        return complaint


def failure(ref: Ref, finding: Finding) -> RolloutError:
    diagnosis = finding.as_result(ref)
    return RolloutError(render(diagnosis), diagnoses=[diagnosis])


def _with(finding: Finding, complaint: Complaint) -> Finding:
    line, setting = one_line(complaint.line.strip()), complaint.setting
    said = f"the router refuses {setting or 'its configuration'}: {line}"
    return ProgramFinding(
        cause="config_error",
        reason=finding.reason,
        message=said if setting else f"{said}\n  {UNKNOWN}.",
        remedy=f"Correct {setting}." if setting else "",
        patience=Patience.NORMAL,
        pod=finding.pod,
        container=finding.container,
        exit_code=finding.exit_code,
        log=[line],
        setting=setting or None,
    )
