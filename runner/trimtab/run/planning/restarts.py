"""Whether a run's writes to a workload replace its pods. Pure."""

from collections.abc import Sequence

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.objects import dig
from trimtab.model.objects import Object, status, uid
from trimtab.model.plan import Restart

_ROLLING = (
    "DaemonSet.apps",
    "Deployment.apps",
    "DeploymentConfig.apps.openshift.io",
    "StatefulSet.apps",
)


def restart_of(group_kind: str, states: Sequence[Object | None]) -> Restart | None:
    """`states` are the live workload and what each write made of it."""
    live, last = states[0], states[-1]
    if group_kind not in _ROLLING or not (live and last):
        return None
    if _replicas(live) == 0 or _replicas(last) == 0:
        return None  # it starts or stops, which the diff shows
    if uid(live) != uid(last):
        return Restart(True, "it is deleted and created again")
    if any(state and _replicas(state) == 0 for state in states):
        return Restart(True, "it is scaled to 0 and up again")
    changed = [state for state in states if state and _template(state) != _template(live)]
    if any(not _hindrance(state) for state in changed):
        lasts = _template(last) != _template(live)
        return Restart(True, "its pod template changes" + ("" if lasts else ", and changes back"))
    if changed and changed[-1] is last:
        return Restart(False, f"its pod template changes, but {_hindrance(last)}")
    if _is_behind(live) and _hindrance(live) and not _hindrance(last):
        return Restart(True, "a rollout that was held back goes on")
    return None


def _hindrance(workload: Object) -> str:
    if dig(workload, "spec", "paused"):
        return "it is paused"
    strategy = dig(workload, "spec", "updateStrategy", default={})
    if strategy.get("type") == "OnDelete":
        return "its update strategy is OnDelete"
    if dig(strategy, "rollingUpdate", "partition", default=0) >= max(_replicas(workload), 1):
        return "its partition holds back every pod"
    return ""


def _is_behind(workload: Object) -> bool:
    counts = status(workload)
    updated = counts.get("updatedReplicas") or counts.get("updatedNumberScheduled") or 0
    return bool(updated < (counts.get("replicas") or counts.get("currentNumberScheduled") or 0))


def _replicas(workload: Object) -> int:
    return int(dig(workload, "spec", "replicas", default=1))


def _template(workload: Object) -> object:
    return dig(workload, "spec", "template")
