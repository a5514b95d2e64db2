"""The node, and the placing of pods on it. Selectors, affinity and resources are not weighed."""

from collections.abc import Callable

from trimtab.model.objects import Object, is_deleting, status, uid
from trimtab.tools.sandbox.pods import NODE
from trimtab.tools.sandbox.pods.fate import ANNOTATION, Fate
from trimtab.tools.sandbox.pods.kubelet import condition, merge_conditions
from trimtab.tools.sandbox.pods.steps import Step, Wait, Write, path_of, report, stamp

_CAPACITY = {"cpu": "1k", "memory": "4Ti", "ephemeral-storage": "4Ti", "pods": "10k"}


def register_node(now: float) -> Write:
    """The node has no address, so the API server refuses `exec` and `logs` and dials nothing."""
    labels = {
        "kubernetes.io/hostname": NODE,
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": "amd64",
        "node-role.kubernetes.io/worker": "",
    }
    ready = {"type": "Ready", "status": "True", "reason": "Simulated"}
    ready |= dict.fromkeys(("lastHeartbeatTime", "lastTransitionTime"), stamp(now))
    node = {
        "metadata": {"name": NODE, "labels": labels},
        "status": {"capacity": _CAPACITY, "conditions": [ready]},
    }
    return Write("POST", "/api/v1/nodes", node)


def schedule(
    pod: Object, fate: Fate | None, find_claim: Callable[[str], Object | None], now: float
) -> Step:
    if is_deleting(pod) or pod["spec"].get("schedulingGates"):
        return Wait()
    if fate is Fate.PENDING:
        return refuse(pod, f"held back by the annotation {ANNOTATION}", now)
    for name in claim_names(pod):
        if not (claim := find_claim(name)):
            return refuse(pod, f'persistentvolumeclaim "{name}" not found', now)
        if is_deleting(claim):
            return refuse(pod, f'persistentvolumeclaim "{name}" is being deleted', now)
        if status(claim).get("phase") != "Bound":
            return Wait()
    binding = {
        "metadata": {"name": pod["metadata"]["name"], "uid": uid(pod)},
        "target": {"kind": "Node", "name": _pinned_node(pod) or NODE},
    }
    return Write("POST", f"{path_of('pods', pod)}/binding", binding)


def refuse(pod: Object, message: str, now: float) -> Step:
    refusal = condition("PodScheduled", False, "Unschedulable") | {"message": message}
    return report("pods", pod, {"conditions": merge_conditions(pod, [refusal], now)})


def claim_names(pod: Object) -> list[str]:
    sources = (volume.get("persistentVolumeClaim") for volume in pod["spec"].get("volumes", ()))
    return [source["claimName"] for source in sources if source]


def _pinned_node(pod: Object) -> str | None:
    """Return the node that a DaemonSet made this pod for. A test may have added its own."""
    affinity = pod["spec"].get("affinity", {}).get("nodeAffinity", {})
    required = affinity.get("requiredDuringSchedulingIgnoredDuringExecution", {})
    for term in required.get("nodeSelectorTerms", ()):
        for field in term.get("matchFields", ()):
            if field["operator"] == "In":
                return str(field["values"][0])
    return None
