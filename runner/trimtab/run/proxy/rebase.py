"""The one conflict that a role does not get: with the status that its own write has set moving.

Roles change a workload, read it and write it back with its resourceVersion. Between slow tasks its
controller has time to settle. Between fast ones it is still writing status, and the role would fail
half-way. Anywhere else a status may be what the role decided on, so its precondition stands.
"""

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.diff import diff
from trimtab.model.objects import Key, Object, annotations, generation, is_too_deep, uid

_WORKLOADS = {
    "CronJob.batch",
    "DaemonSet.apps",
    "Deployment.apps",
    "Job.batch",
    "ReplicaSet.apps",
    "ReplicationController",
    "StatefulSet.apps",
}
_JUST_NOW = 30  # seconds
_VERSIONS_KEPT = 5


class Bases:
    """The workloads that a run has changed, as it has seen them since."""

    def __init__(self) -> None:
        self._changed: dict[Key, tuple[float, dict[str, Object]]] = {}
        self._generations: dict[Key, int] = {}

    def note_written(self, key: Key, obj: Object, now: float) -> None:
        if key.gvk.group_kind in _WORKLOADS and self._generations.get(key) != generation(obj):
            self._changed[key] = now, {}

    def note_seen(self, key: Key, obj: Object) -> None:
        if key.gvk.group_kind in _WORKLOADS:
            self._generations[key] = generation(obj)
        if key in self._changed:
            _, seen = self._changed[key]
            seen[obj["metadata"]["resourceVersion"]] = obj
            if len(seen) > _VERSIONS_KEPT:
                del seen[next(iter(seen))]

    def find(self, key: Key, version: str, now: float) -> Object | None:
        changed, seen = self._changed.get(key, (now, {}))
        return seen.get(version) if now - changed <= _JUST_NOW else None


def rebased(write: Object, read: Object, live: Object) -> Object | None:
    """Return `write` as if it were made from `live`, unless that differs from what was read."""
    if any(map(is_too_deep, (write, live))) or uid(read) != uid(live) or diff(read, live):
        return None
    metadata = {key: value for key, value in write["metadata"].items() if key != "managedFields"}
    metadata["resourceVersion"] = live["metadata"]["resourceVersion"]
    was, now = annotations(read), annotations(live)
    if updated := {key: value for key, value in now.items() if was.get(key) != value}:
        metadata["annotations"] = annotations(write) | updated
    return write | {"metadata": metadata}
