# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Bring back the last good release after a failed upgrade, without losing what was stored since."""

from __future__ import annotations

import copy
import time
from collections.abc import Collection, Sequence
from contextlib import suppress

from .._apply.installation import Installation
from .._apply.rollback import earlier_manifests
from .._kube.client import Client
from .._manifests.release import Release
from .._readiness.verdicts import is_observed, readiness
from .._rules.conditions import condition
from .._rules.errors import ApiError, InputError
from .._rules.objects import CRD, Manifest, Object, Ref, dig
from .._task.changes import Change
from .delivery import Delivery

# A CRD may have stored objects in its new shape by now, and a claim cannot shrink.
_MAY_NOT_GO_BACK = (CRD, ("", "PersistentVolumeClaim"))


def is_healthy(objects: Sequence[Object]) -> bool:
    return all(readiness(obj).passes for obj in objects if Ref.of(obj).group_kind[0] == "apps")


def as_applied(members: Sequence[Object], manager: str) -> list[Manifest]:
    """Recover the manifests of an installation that has no stored release."""
    changes = [Change(Ref.of(obj), "updated", previous=obj) for obj in members]
    return [Manifest(each, "the earlier version") for each in earlier_manifests(changes, manager)]


def roll_back(failed: Installation, good: Release, adopted: Collection[str]) -> None:
    """Deliver `good` again, and delete what the upgrade made: not the UIDs that it `adopted`."""
    task = copy.copy(failed.task)
    task.changes = []
    # These options were meant for the new version.
    task.params = task.params | {"wait": True, "wait_for": None, "allow_deleting": []}
    installation = Installation(task, failed.namespace, failed.apply_set)
    installation.applier.manager.yielding = failed.applier.manager.yielding
    try:
        _deliver(installation, good, adopted)
    finally:
        failed.task.changes.extend(each for each in task.changes if each.action != "unchanged")


def _deliver(installation: Installation, good: Release, adopted: Collection[str]) -> None:
    held = [m for m in good.manifests if not _can_go_back(installation, m)]
    delivery = Delivery(installation, good, leaving=held)
    hooks = delivery.hooks_for("rollback")
    found = [Ref.of(obj) for obj in installation.members if obj["metadata"]["uid"] in adopted]
    staying = [*delivery.refs, *found]
    delivery.begin()
    delivery.carry_out(hooks, after_writing=lambda refs: _unblock(installation, refs))
    installation.delete(installation.prunable([*staying, *hooks.refs]))
    installation.task.reported["kept"] = installation.finish(staying)["kept"]


def _can_go_back(installation: Installation, manifest: Manifest) -> bool:
    if manifest.ref.group_kind not in _MAY_NOT_GO_BACK:
        return True
    try:
        installation.plan([manifest])
    except InputError as error:
        installation.task.warn(f"The rollback leaves {manifest.ref} as it is. {error}")
        return False
    return True


def _stuck_pods(client: Client, members: Sequence[Object]) -> list[Object]:
    """Return the failed version's pods that a StatefulSet would wait for before replacing them."""
    pods: list[Object] = []
    for obj in members:
        current, new = (dig(obj, "status", f"{each}Revision") for each in ("current", "update"))
        if Ref.of(obj).group_kind == ("apps", "StatefulSet") and current != new:
            with suppress(ApiError):  # Without the right, the wait will say which pod is stuck.
                labels = f"controller-revision-hash={new}"
                pods += client.list("v1", "Pod", Ref.of(obj).namespace, labels=labels)
    return [pod for pod in pods if condition(pod, "Ready").get("status") != "True"]


def _unblock(installation: Installation, refs: Sequence[Ref]) -> None:
    client = installation.task.client
    sets = {ref for ref in refs if ref.group_kind == ("apps", "StatefulSet")}
    before = [obj for obj in installation.members if Ref.of(obj) in sets]
    if pods := _stuck_pods(client, before):
        # Or the controller would make the same pod again.
        while not all(map(is_observed, client.get_existing(sets))):
            if installation.waiter.deadline.passed():
                return
            time.sleep(0.1)
        for pod in pods:
            with suppress(ApiError):
                client.delete(Ref.of(pod), uid=pod["metadata"]["uid"])
