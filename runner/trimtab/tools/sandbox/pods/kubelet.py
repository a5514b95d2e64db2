"""Takes a scheduled pod through the states that a kubelet would report."""

import math
from dataclasses import dataclass, field

from trimtab.model.objects import Object, is_deleting, status, uid
from trimtab.tools.sandbox.pods.fate import Fate, natural_lifetime
from trimtab.tools.sandbox.pods.steps import (
    Step,
    Wait,
    address_of,
    moment_of,
    remove,
    report,
    stamp,
)

_START_SECONDS = 1
_HOST_ADDRESS = "240.0.0.1"
_TERMINATED = 143  # by SIGTERM


@dataclass(frozen=True)
class _Containers:
    """The state that all of a pod's containers share."""

    state: Object
    ready: bool = False
    restarts: int = 0
    last_state: Object = field(default_factory=dict)

    @classmethod
    def of(cls, pod: Object) -> "_Containers | None":
        if not (statuses := status(pod).get("containerStatuses")):
            return None
        first = statuses[0]
        return cls(first["state"], first["ready"], first["restartCount"], first["lastState"])

    @property
    def phase(self) -> str:
        if ended := self.state.get("terminated"):
            return "Failed" if ended["exitCode"] else "Succeeded"
        return "Running" if "running" in self.state or self.last_state else "Pending"


def advance(pod: Object, fate: Fate | None, now: float) -> Step:
    has_ended = status(pod).get("phase") in ("Succeeded", "Failed")
    if has_ended:
        # Once its grace period is 0, only finalizers hold a pod.
        is_ours_to_remove = is_deleting(pod) and pod["metadata"].get("deletionGracePeriodSeconds")
        return remove("pods", pod) if is_ours_to_remove else Wait()
    containers, again = _next_state(pod, fate, now)
    return report("pods", pod, _status(pod, containers, now), Wait(again))


def _next_state(pod: Object, fate: Fate | None, now: float) -> tuple[_Containers, float]:
    """Return the containers' state, and when it is due to change."""
    current = _Containers.of(pod)
    creating = _Containers({"waiting": {"reason": "ContainerCreating"}})
    if is_deleting(pod):
        return _ended(current or creating, _TERMINATED, now), math.inf
    if not current:
        return creating, math.inf
    if current.phase == "Pending":
        due = moment_of(status(pod).get("startTime") or stamp(0)) + _START_SECONDS
        if fate is Fate.PENDING or now < due:
            return creating, math.inf if fate is Fate.PENDING else due
    policy = pod["spec"]["restartPolicy"]
    if fate is Fate.FAILED:
        return (_ended(current, 1, now), math.inf) if policy == "Never" else _crash(current, now)
    state = current.state if "running" in current.state else {"running": {"startedAt": stamp(now)}}
    if fate is None:
        end = moment_of(state["running"]["startedAt"]) + natural_lifetime(pod)
    else:
        end = now if fate is Fate.SUCCEEDED and policy != "Always" else math.inf
    if now >= end:
        return _ended(current, 0, now), math.inf
    ready = fate not in (Fate.NOT_READY, Fate.PENDING)
    return _Containers(state, ready, current.restarts, current.last_state), end


def _ended(current: _Containers, code: int, now: float) -> _Containers:
    started = current.state.get("running", {}).get("startedAt", stamp(now))
    return _Containers(_exit(code, started, stamp(now)), False, current.restarts)


def _crash(current: _Containers, now: float) -> tuple[_Containers, float]:
    """Restart ever more slowly. A Job counts restarts against its backoffLimit."""
    if "waiting" in current.state and (last := current.last_state.get("terminated")):
        due = moment_of(last["finishedAt"]) + current.restarts
        if now < due:
            return current, due
    backing_off = {"waiting": {"reason": "CrashLoopBackOff"}}
    crash = _exit(1, stamp(now), stamp(now))
    return _Containers(backing_off, False, current.restarts + 1, crash), math.inf


def _exit(code: int, started: str, finished: str) -> Object:
    reason = "Error" if code else "Completed"
    times = {"startedAt": started, "finishedAt": finished}
    return {"terminated": {"exitCode": code, "reason": reason, **times}}


def _status(pod: Object, containers: _Containers, now: float) -> Object:
    spec, phase = pod["spec"], containers.phase
    started = status(pod).get("startTime") or stamp(now)
    fields: Object = {
        "phase": phase,
        "startTime": started,
        "hostIP": _HOST_ADDRESS,
        "conditions": merge_conditions(pod, _conditions(pod, containers), now),
        "containerStatuses": [_describe(pod, each, containers) for each in spec["containers"]],
    }
    if phase != "Pending":
        fields["podIP"] = _HOST_ADDRESS if spec.get("hostNetwork") else address_of(pod)
    if "initContainers" in spec:
        fields["initContainerStatuses"] = [
            _describe(pod, each, _init_state(each, containers, started))
            for each in spec["initContainers"]
        ]
    return fields


def _init_state(container: Object, main: _Containers, started: str) -> _Containers:
    if main.phase == "Pending":
        return _Containers({"waiting": {"reason": "PodInitializing"}})
    if container.get("restartPolicy") == "Always" and main.phase == "Running":  # a sidecar
        return _Containers({"running": {"startedAt": started}}, ready=True)
    return _Containers(_exit(0, started, started), ready=True)


def _describe(pod: Object, container: Object, containers: _Containers) -> Object:
    described = {
        "name": container["name"],
        "image": container["image"],
        "imageID": "",
        "state": containers.state,
        "lastState": containers.last_state,
        "ready": containers.ready,
        "started": "running" in containers.state,
        "restartCount": containers.restarts,
    }
    if containers.phase != "Pending":
        described["imageID"] = container["image"]
        described["containerID"] = f"simulated://{uid(pod)}-{container['name']}"
    return described


def _conditions(pod: Object, containers: _Containers) -> list[Object]:
    phase, spec = containers.phase, pod["spec"]
    cause = {"Succeeded": "PodCompleted", "Failed": "PodFailed"}.get(phase, "ContainersNotReady")
    met = {each["type"] for each in status(pod).get("conditions", ()) if each["status"] == "True"}
    gates_open = all(gate["conditionType"] in met for gate in spec.get("readinessGates", ()))
    initialized = phase != "Pending" or "initContainers" not in spec
    return [
        condition("PodScheduled", True),
        condition("PodReadyToStartContainers", phase == "Running"),
        condition("Initialized", initialized, "ContainersNotInitialized"),
        condition("ContainersReady", containers.ready, cause),
        condition(
            "Ready",
            containers.ready and gates_open,
            "ReadinessGatesNotReady" if containers.ready else cause,
        ),
    ]


def condition(name: str, holds: bool, why_not: str = "") -> Object:
    reason = {"reason": why_not} if why_not and not holds else {}
    return {"type": name, "status": str(holds), "lastProbeTime": None, **reason}


def merge_conditions(pod: Object, conditions: list[Object], now: float) -> list[Object]:
    """Keep the conditions of other writers, and the time of each that has not flipped."""
    merged = {each["type"]: each for each in status(pod).get("conditions", ())}
    for new in conditions:
        old = merged.get(new["type"], {})
        since = old.get("lastTransitionTime") if old.get("status") == new["status"] else None
        merged[new["type"]] = new | {"lastTransitionTime": since or stamp(now)}
    return list(merged.values())
