"""Carries a write over a conflict that only a controller's status update has caused.

Roles read an object, change it and write it back with its resourceVersion. Between slow tasks its
controller has time to settle. Between fast ones it is still writing status, and the role would fail
half-way for a conflict in which nothing of anyone's could be lost.
"""

from ansible_collections.trimtab.k8s.plugins.module_utils._diff import diff
from trimtab.model.objects import Object, annotations, is_too_deep, uid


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
