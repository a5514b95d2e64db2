# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Why a workload's pods are not coming up, read from their status, events and logs.

Each finding carries its patience: how long it may last before the rollout counts as doomed.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from .._rules.conditions import condition
from .._rules.objects import Object, Ref, dig
from .._rules.secrets import CUT
from .state import Patience, Readiness

_RESTARTS_OF_A_LOOP = 3
_DENIALS_OF_A_LOOP = 3
_LOG_LINES_SHOWN = 15
_EVENTS_SHOWN = 5
_OF_A_RUN = ("bind_failure", "config_error", "crash_loop", "not_ready", "out_of_memory", "rbac")
_VERDICTS = {
    "config_error": "does not work",
    "not_serving": "does not work",
    "not_deleted": "is still there",
}

_BIND_FAILURE = re.compile(
    r"cannot bind socket|address already in use|EADDRINUSE|bind: permission denied"
    r"|bind\(\) to \S+ failed|listen EACCES|could not bind to address",
    re.IGNORECASE,
)
_PORT = re.compile(r"(?:\d+\.\d+\.\d+\.\d+|\]|::|\*|localhost|tcp[46]? ):(\d{1,5})\b|[Pp]ort (\d+)")
_DENIAL = re.compile(
    r'User "(?P<user>[^"]+)" cannot (?P<verb>\w+) resource "(?P<resource>[^"]+)"'
    r' in API group "(?P<group>[^"]*)"(?: in the namespace "(?P<namespace>[^"]+)")?'
)
_TOLERATED = re.compile(
    r"\b(warn|warning|optional|continuing|ignoring|skipping|falling back)\b", re.IGNORECASE
)
_MISSING = re.compile(r'(secret|configmap) "([^"]+)" not found', re.IGNORECASE)
_MISSING_KEY = re.compile(r"couldn't find key (\S+) in (Secret|ConfigMap)|non-existent (\w+) key")
_PULL_REFUSED = re.compile(
    r"not ?found|manifest unknown|name unknown|does not exist|denied|unauthorized|forbidden"
    r"|authorization failed|no match for platform|no such host",
    re.IGNORECASE,
)
_REMEDIES = {
    "NotFound": "Check the kind, name and namespace, or the controller that should create it.",
    "ConditionNotMet": "Compare wait_for with its status. If it is only slow, raise the timeout.",
    "NoAddress": "Check that the cluster has a load balancer controller, or use another type.",
    "NoEndpoints": "Check that the Service's selector matches pods, and that they are ready.",
    "OnDelete": "Delete the old pods, or use the RollingUpdate strategy.",
    "Paused": "Set spec.paused to false.",
    "Suspended": "Set spec.suspend to false.",
    "Terminating": "Let the deletion finish, then apply the object again.",
    "Unbound": "Check the claim's storage class and its provisioner.",
}


@dataclass(frozen=True)
class Finding:
    cause: str
    reason: str
    message: str
    remedy: str
    patience: Patience = Patience.ENDLESS
    pod: str | None = None
    container: str | None = None
    exit_code: int | None = None
    port: int | None = None
    log: Sequence[str] = ()
    events: Sequence[str] = ()
    missing: Ref | None = None

    @property
    def key(self) -> tuple[str | None, ...]:
        """What stays the same while one trouble lasts, as a crashing container comes and goes."""
        return self.pod, self.container, "running" if self.cause in _OF_A_RUN else self.cause

    def as_result(self, ref: Ref) -> dict[str, Any]:
        facts = {k: v for k, v in asdict(self).items() if k not in ("patience", "missing")}
        return {**ref.as_result(), **facts, "log": list(self.log), "events": list(self.events)}


def render(diagnosis: Mapping[str, Any]) -> str:
    """Word a diagnosis, as a module returns it, for people."""
    ref = Ref("", diagnosis["kind"], diagnosis["name"], diagnosis["namespace"])
    verdict = _VERDICTS.get(diagnosis["cause"], "is not ready")
    lines = [f"{ref} {verdict}: {diagnosis['message']}"]
    facts = [
        f"{key.replace('_', ' ')} {diagnosis[key]}"
        for key in ("pod", "container", "reason", "exit_code")
        if diagnosis.get(key) not in (None, "")
    ]
    if facts:
        lines.append(f"  Seen: {', '.join(facts)}")
    for title, key in (("Last log lines", "log"), ("Warning events", "events")):
        if diagnosis.get(key):
            lines += [f"  {title}:", *(f"    {line}" for line in diagnosis[key])]
    if diagnosis["remedy"]:
        lines.append(f"  Remedy: {diagnosis['remedy']}")
    return "\n".join(lines)


def from_readiness(state: Readiness) -> Finding:
    """The finding when the object's own status is all there is to go by."""
    cause = "timeout" if state.patience is Patience.ENDLESS else "failed"
    cause = "not_found" if state.reason == "NotFound" else cause
    remedy = "Look at its status and events. If it is only slow, raise the timeout."
    if state.patience is not Patience.ENDLESS:
        remedy = "Look at its status and events, and at its controller's log."
    remedy = _REMEDIES.get(state.reason, remedy)
    return Finding(cause, state.reason, state.message, remedy, state.patience)


def from_refusal(message: str, events: Sequence[Object] = ()) -> Finding:
    """The finding when a controller may not create pods, so that there is none to look at."""
    cause, patience = "pods_refused", Patience.LONG
    remedy = "Fix what the message names. The controller keeps trying."
    if re.search("violates PodSecurity|security context constraint", message):
        cause, patience = "pod_security", Patience.SHORT
        remedy = (
            "Drop the settings that the message names, or allow them: by the namespace's label "
            "pod-security.kubernetes.io/enforce, or on OpenShift by granting an SCC."
        )
    elif re.search("exceeded quota|failed quota|usage per (Container|Pod) is", message):
        cause, patience = "quota", Patience.NORMAL
        remedy = "Fit the pods' requests and limits to the namespace's quota, or raise the quota."
    elif account := re.search('serviceaccount "([^"]+)" not found', message):
        cause, patience = "missing_account", Patience.NORMAL
        remedy = f"Create the ServiceAccount {account[1]}, or correct serviceAccountName."
    text = f"its pods are refused: {message.removeprefix('Error creating: ')}"
    return Finding(cause, "FailedCreate", text, remedy, patience, events=warnings(events))


def troubled_container(pod: Object) -> Object | None:
    """Return the status of the container that holds the pod back, init containers first."""
    for field in ("initContainerStatuses", "containerStatuses"):
        unready: list[Object] = [
            status
            for status in dig(pod, "status", field, default=())
            if not status.get("ready") and not _has_finished(pod, status, field)
        ]
        if unready:
            return max(unready, key=severity)
    return None


def severity(status: Object | None) -> tuple[bool, int]:
    """Order container statuses so that one in plain trouble comes before one that is slow."""
    reason = dig(status, "state", "waiting", "reason")
    is_down = reason not in (None, "ContainerCreating", "PodInitializing")
    is_down |= bool(dig(status, "state", "terminated"))
    return is_down, dig(status, "restartCount", default=0)


def from_pod(pod: Object, events: Sequence[Object], log: str) -> Finding:
    """Examine a pod that is not ready. `log` is that of its troubled container."""
    status = troubled_container(pod) or {}
    has_run = status.get("lastState") or not dig(status, "state", "waiting")
    finding = (
        _unscheduled(pod, events)
        or _cannot_start(pod, status, events)
        or (_from_run(status, log) if status and has_run else None)
        or Finding(
            "not_ready",
            dig(status, "state", "waiting", "reason") or dig(pod, "status", "phase", default=""),
            "a pod is not ready yet" if dig(pod, "spec", "nodeName") else "a pod has no node yet",
            "Look at the pod's events. If it is only slow, raise the timeout.",
        )
    )
    return replace(
        finding,
        pod=pod["metadata"]["name"],
        container=status.get("name"),
        events=warnings(events),
    )


def warnings(events: Sequence[Object]) -> list[str]:
    """Return the last distinct warnings among events that are sorted by time."""
    lines = (f"{e.get('reason')}: {e.get('message')}" for e in events if e.get("type") == "Warning")
    return [one_line(line) for line in dict.fromkeys(lines)][-_EVENTS_SHOWN:]


def _has_finished(pod: Object, status: Object, field: str) -> bool:
    will_rerun = field == "containerStatuses" and dig(pod, "spec", "restartPolicy") == "Always"
    return dig(status, "state", "terminated", "exitCode") == 0 and not will_rerun


def _unscheduled(pod: Object, events: Sequence[Object]) -> Finding | None:
    scheduled = condition(pod, "PodScheduled")
    if scheduled.get("reason") != "Unschedulable":
        return None
    message, patience = scheduled.get("message", ""), Patience.NORMAL
    remedy = "Add a node that fits, or change the pod's requests, selector or tolerations."
    if "free ports" in message:
        remedy = (
            "Only one pod per node can hold a host port: lower the replicas, add nodes, or roll "
            "out with maxSurge 0 and maxUnavailable 1."
        )
    elif "persistentvolumeclaim" in message.lower():
        remedy, patience = "Check the pod's volume claims and their storage class.", Patience.LONG
    if any(event.get("reason") in ("TriggeredScaleUp", "Nominated") for event in events):
        patience = Patience.ENDLESS  # An autoscaler is adding a node.
    text = f"no node can take a pod: {re.split(' no new claims| preemption:', message)[0]}"
    return Finding("unschedulable", "Unschedulable", text, remedy, patience)


def _cannot_start(pod: Object, status: Object, events: Sequence[Object]) -> Finding | None:
    reason = dig(status, "state", "waiting", "reason", default="")
    message = dig(status, "state", "waiting", "message", default="")
    if reason in ("InvalidImageName", "ErrImageNeverPull", "ErrImagePull", "ImagePullBackOff"):
        return _bad_image(status, reason, message, events)
    if reason in ("ContainerCreating", "PodInitializing"):
        # A volume's trouble shows only in events, and is over once a later event follows.
        if not events or events[-1].get("reason") != "FailedMount":
            return None
        return _missing(pod, "FailedMount", events[-1].get("message", ""))
    if reason in ("CreateContainerConfigError", "CreateContainerError"):
        patience = Patience.SHORT if "runAsNonRoot" in message else Patience.NORMAL
        return _missing(pod, reason, message) or Finding(
            "bad_container",
            reason,
            f"a container cannot be created: {message}",
            "Correct the container's settings, or the image's user and command.",
            patience,
        )
    return None


def _bad_image(status: Object, reason: str, message: str, events: Sequence[Object]) -> Finding:
    # While the kubelet backs off, the registry's answer may be only in an event.
    answers = [e["message"] for e in events if "Failed to pull image" in e.get("message", "")]
    message = answers[-1] if answers and reason == "ImagePullBackOff" else message
    remedy = "Check the image's name and tag, the pod's imagePullSecrets and the registry."
    patience = Patience.NORMAL if _PULL_REFUSED.search(message) else Patience.ENDLESS
    if reason == "InvalidImageName":
        remedy, patience = "Correct the image's name.", Patience.NONE
    elif reason == "ErrImageNeverPull":
        remedy, patience = "Load the image on the node, or change imagePullPolicy.", Patience.NONE
    text = f"the image {status.get('image')} is not available: {message}"
    return Finding("bad_image", reason, text, remedy, patience)


def _missing(pod: Object, reason: str, message: str) -> Finding | None:
    if found := _MISSING.search(message):
        kind = "Secret" if found[1].lower() == "secret" else "ConfigMap"
        ref = Ref("v1", kind, found[2], pod["metadata"]["namespace"])
        text, remedy = f"{ref} does not exist", f"Create {ref}, or correct the pod's reference."
        return Finding(
            f"missing_{kind.lower()}", reason, text, remedy, Patience.NORMAL, missing=ref
        )
    if found := _MISSING_KEY.search(message):
        cause = "missing_secret" if "secret" in found[0].lower() else "missing_configmap"
        remedy = "Add the key, or correct the pod's reference."
        return Finding(cause, reason, message, remedy, Patience.NORMAL)
    return None


def _from_run(status: Object, log: str) -> Finding:
    lines = [one_line(line) for line in log.splitlines() if line.strip()]
    is_down, restarts = severity(status)[0], status.get("restartCount", 0)
    ended = dig(status, "state", "terminated") or dig(status, "lastState", "terminated") or {}
    # Restarts of long ago say nothing about a container that is running now.
    is_looping = is_down and restarts >= _RESTARTS_OF_A_LOOP
    complaints = ["" if _TOLERATED.search(line) else line for line in lines]
    finding = _bind_failure(complaints) or _denial(complaints, is_down=is_down)
    if not finding and is_down and ended.get("reason") == "OOMKilled":
        patience = Patience.NORMAL if restarts else Patience.ENDLESS
        text, remedy = "a container runs out of memory", "Raise the container's memory limit."
        finding = Finding("out_of_memory", "OOMKilled", text, remedy, patience)
    elif not finding and is_down:
        said = one_line(ended.get("message") or (lines[-1] if lines else ""))
        verb = f"has been restarted {restarts} times" if restarts > 1 else "has exited"
        finding = Finding(
            "crash_loop",
            "",
            f"a container {verb}" + (f": {said}" if said else ""),
            "Fix what its last words point to: its command, its settings or a service it needs.",
            Patience.NORMAL if is_looping else Patience.ENDLESS,
        )
    elif not finding:
        remedy = "Check the readiness probe's port and path. If it is only slow, raise the timeout."
        finding = Finding("not_ready", "", "a container runs but is not ready", remedy)
    state = dig(status, "state", "waiting", "reason") or ended.get("reason") if is_down else None
    return replace(
        finding,
        reason=finding.reason or state or "NotReady",
        exit_code=ended.get("exitCode"),
        log=lines[-_LOG_LINES_SHOWN:],
    )


def _bind_failure(lines: Sequence[str]) -> Finding | None:
    failures = [line for line in reversed(lines) if _BIND_FAILURE.search(line)]
    if not failures:
        return None
    line = next(filter(_PORT.search, failures), failures[0])
    ports = _PORT.findall(line)
    port = int("".join(ports[-1])) if ports else None
    named = f"port {port}" if port else "its port"
    remedy = (
        f"Another process holds {named}: one in the same pod, which the pod spec need not show, "
        "or with host networking one on the node. Move one of the two to another port, or use "
        "an image in which only one process binds it."
    )
    if re.search("permission denied|EACCES", line, re.IGNORECASE):
        remedy = "Use a port above 1023, or give the container the capability NET_BIND_SERVICE."
    text = f"a container cannot bind {named}: {line}"
    return Finding("bind_failure", "", text, remedy, Patience.NORMAL, port=port)


def _denial(lines: Sequence[str], *, is_down: bool) -> Finding | None:
    """Programs probe for optional rights. A denial dooms only one that dies or keeps asking."""
    lines = [re.sub(r'\\+"', '"', line) for line in lines]
    for line in reversed(lines[-_LOG_LINES_SHOWN:]):
        if found := _DENIAL.search(line):
            is_stuck = is_down or sum(found[0] in each for each in lines) >= _DENIALS_OF_A_LOOP
            patience = Patience.NORMAL if is_stuck else Patience.ENDLESS
            place = f"in namespace {found['namespace']}" if found["namespace"] else "cluster-wide"
            resource = ".".join(filter(None, (found["resource"], found["group"])))
            remedy = f"Grant {found['user']} the right to {found['verb']} {resource} {place}."
            text = f"the API server denies a container's request: {found[0]}"
            return Finding("rbac", "", text, remedy, patience)
    return None


def one_line(text: str) -> str:
    """Make a program's output safe and short enough for a terminal."""
    plain = re.sub(r"\x1b\[[0-9;]*[A-Za-z]", "", text)
    line = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", plain).rstrip()
    return line if len(line) <= 1000 else line[:1000] + CUT
