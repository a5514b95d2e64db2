# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Fetch what the diagnosis needs: the newest revision's pods, their events and their logs.

Evidence is optional. Whatever the account may not read is done without, so that a lack of rights
never hides the failure that was being explained.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from .._kube.client import Client
from .._rules.conditions import condition
from .._rules.errors import Error
from .._rules.objects import Object, Ref, dig
from .diagnosis import Finding, from_pod, from_refusal, severity, troubled_container
from .pod_secrets import read_secrets_of
from .state import Patience
from .verdicts import is_observed

Examination = Callable[[Client, Object], list[Finding]]

_PODS_EXAMINED = 3
_YOUNG_SECONDS = 10
_REVISION = "deployment.kubernetes.io/revision"
_POD_OWNERS = {
    ("", "ReplicationController"),
    ("apps", "DaemonSet"),
    ("apps", "Deployment"),
    ("apps", "ReplicaSet"),
    ("apps", "StatefulSet"),
    ("batch", "Job"),
}


def examine(client: Client, obj: Object) -> list[Finding]:
    """Return what is wrong with the pods of an object that is not ready."""
    kind = Ref.of(obj).group_kind
    if kind == ("", "Pod"):
        return [_examine_pod(client, obj)]
    if kind not in _POD_OWNERS or not is_observed(obj):
        return []
    pods = _selected(client, "v1", "Pod", obj)
    owner = _newest_replica_set(client, obj) if obj["kind"] == "Deployment" else obj
    if not owner:
        return []
    suspects = [pod for pod in pods if _is_suspect(pod, owner)]
    suspects.sort(key=lambda pod: severity(troubled_container(pod)), reverse=True)
    findings = [_examine_pod(client, pod) for pod in suspects[:_PODS_EXAMINED]]
    if refusal := _refusal(client, owner):
        findings.append(refusal)
    may_pass: set[str] = set()
    if any(dig(pod, "metadata", "deletionTimestamp") for pod in pods):
        may_pass |= {"bind_failure", "quota", "unschedulable"}  # A leaving pod frees what it holds.
    if obj["kind"] == "Job":
        may_pass |= {"bind_failure", "crash_loop", "out_of_memory", "rbac"}  # backoffLimit decides.
    return [replace(f, patience=Patience.ENDLESS) if f.cause in may_pass else f for f in findings]


def events_of(client: Client, obj: Object) -> list[Object]:
    """Return an object's events, oldest first."""
    namespace = Ref.of(obj).namespace or "default"
    fields = f"involvedObject.uid={obj['metadata']['uid']}"
    with suppress(Error):
        return sorted(client.list("v1", "Event", namespace, fields=fields), key=_last_seen)
    return []


def just_started(client: Client, obj: Object) -> list[int]:
    """Return the restart count of each of a workload's containers that has only just started."""
    kind = Ref.of(obj).group_kind
    pods = _selected(client, "v1", "Pod", obj) if kind in _POD_OWNERS else [obj]
    return [
        status.get("restartCount", 0)
        for pod in pods
        for status in dig(pod, "status", "containerStatuses", default=())
        if (started := dig(status, "state", "running", "startedAt"))
        and time.time() - datetime.fromisoformat(started).timestamp() < _YOUNG_SECONDS
    ]


def has_endpoints(client: Client, service: Object) -> bool:
    ref = Ref.of(service)
    labels = f"kubernetes.io/service-name={ref.name}"
    return any(
        dig(endpoint, "conditions", "ready", default=True)
        for each in client.list(
            "discovery.k8s.io/v1", "EndpointSlice", ref.namespace, labels=labels
        )
        for endpoint in each.get("endpoints") or ()
    )


def awaits_first_pod(client: Client, claim: Object) -> bool:
    """Say whether a claim is unbound only because no pod uses it yet."""
    if dig(claim, "metadata", "annotations", "volume.kubernetes.io/selected-node"):
        return False
    events = events_of(client, claim)
    if events and events[-1].get("reason") == "WaitForFirstConsumer":
        return True
    with suppress(Error):  # Events expire, and not every account may read storage classes.
        if name := dig(claim, "spec", "storageClassName"):
            storage = client.get(Ref("storage.k8s.io/v1", "StorageClass", name))
            return bool(dig(storage, "volumeBindingMode") == "WaitForFirstConsumer")
    return False


def _last_seen(event: Object) -> tuple[str, str]:
    time = dig(event, "series", "lastObservedTime") or event.get("lastTimestamp")
    # Times have whole seconds, so the order of writing breaks ties.
    written = event["metadata"]["resourceVersion"].zfill(20)
    return (time or event.get("eventTime") or "")[:19], written


def _selected(client: Client, api_version: str, kind: str, owner: Object) -> Sequence[Object]:
    selector: Mapping[str, Any] = dig(owner, "spec", "selector", default={})
    # Ownership is checked afterwards, so matchExpressions need not narrow the list.
    labels = selector if owner["apiVersion"] == "v1" else selector.get("matchLabels") or {}
    text = ",".join(f"{key}={value}" for key, value in labels.items())
    with suppress(Error):
        return client.list(api_version, kind, Ref.of(owner).namespace, labels=text)
    return []


def _is_owned(obj: Object, owner: Object) -> bool:
    references = dig(obj, "metadata", "ownerReferences", default=())
    return any(reference["uid"] == owner["metadata"]["uid"] for reference in references)


def _newest_replica_set(client: Client, deployment: Object) -> Object | None:
    owned = [
        each
        for each in _selected(client, "apps/v1", "ReplicaSet", deployment)
        if _is_owned(each, deployment)
    ]
    return max(
        owned,
        key=lambda each: int(dig(each, "metadata", "annotations", _REVISION, default=0)),
        default=None,
    )


def _is_suspect(pod: Object, owner: Object) -> bool:
    if not _is_owned(pod, owner) or dig(pod, "metadata", "deletionTimestamp"):
        return False
    phase, labels = dig(pod, "status", "phase"), dig(pod, "metadata", "labels", default={})
    if condition(pod, "Ready").get("status") == "True" or phase == "Succeeded":
        return False
    if phase == "Failed":  # Any other owner has replaced it.
        return bool(owner["kind"] == "Job")
    if owner["kind"] == "StatefulSet":
        return bool(
            labels.get("controller-revision-hash") == dig(owner, "status", "updateRevision")
        )
    if owner["kind"] == "DaemonSet":
        newest = dig(owner, "metadata", "annotations", "deprecated.daemonset.template.generation")
        return newest is None or labels.get("pod-template-generation") == newest
    return True


def _refusal(client: Client, owner: Object) -> Finding | None:
    if owner["kind"] in ("ReplicaSet", "ReplicationController"):
        failure = condition(owner, "ReplicaFailure")
        if failure.get("reason") != "FailedCreate":
            return None
        return from_refusal(failure.get("message", ""), events_of(client, owner))
    events = events_of(client, owner)
    if events and events[-1].get("reason") == "FailedCreate":
        return from_refusal(events[-1].get("message", ""), events)
    return None


def _examine_pod(client: Client, pod: Object) -> Finding:
    finding = from_pod(pod, events_of(client, pod), _log(client, pod))
    if finding.log or finding.events or finding.exit_code is not None:
        read_secrets_of(client, pod)
    with suppress(Error):
        if finding.missing and client.get(finding.missing):
            # It has arrived, and the kubelet has yet to try again.
            text = f"a pod has yet to pick up {finding.missing}"
            remedy = "Raise the timeout, or delete the pod."
            return replace(
                finding, cause="not_ready", message=text, remedy=remedy, patience=Patience.ENDLESS
            )
    return finding


def _log(client: Client, pod: Object) -> str:
    status = troubled_container(pod)
    if not status or (dig(status, "state", "waiting") and not status.get("lastState")):
        return ""
    # While a container waits to restart, its current log is that of the run that crashed.
    for previous in (False, True) if status.get("lastState") else (False,):
        with suppress(Error):
            log = client.log(Ref.of(pod), status["name"], previous=previous)
            if log.strip() and not log.startswith("unable to retrieve container logs"):
                return log
    return ""
