# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Deletes what is a router's own, and nothing else."""

from __future__ import annotations

from collections.abc import Sequence

from .._apply.applier import Applier
from .._apply.deletion import DeletionRule, Kept
from .._kube.client import Client
from .._readiness.waiter import Waiter
from .._rules.objects import Object, Ref, dig
from .._rules.workloads import pod_spec
from .._task.task import Task
from . import manifests, survey
from .model import FIELD_MANAGER, Workload, container_of, is_managed, pod_of
from .ownership import own_objects, was_taken_over
from .programs import PROGRAMS, program_in

_WORKLOADS = (
    *(("apps", kind) for kind in ("Deployment", "DaemonSet", "StatefulSet")),
    *(("batch", kind) for kind in ("Job", "CronJob")),
)


def remove(task: Task) -> None:
    """Delete the router's own objects, and its account unless something else runs as it."""
    client, name, namespace = task.client, task.params["name"], task.params["namespace"]
    deployment = client.get(Ref("apps/v1", "Deployment", name, namespace))
    program = program_in(container_of(deployment)) if deployment else None
    refs = manifests.owned_refs(program or PROGRAMS[task.params["type"]], name, namespace)
    own = own_objects(client, refs, name, namespace)
    role = next((obj for obj in own if obj["kind"] == "ClusterRole"), None)
    kept = [obj for obj in own if obj["kind"] == "Secret" and was_taken_over(obj, role)]
    going = [Ref.of(obj) for obj in own if obj not in kept]
    pods: Sequence[Object] = ()
    if deployment and refs[0] in going:
        pods = survey.pods_of(client, deployment)
        account = pod_of(deployment).get("serviceAccountName")
        if account and account not in _other_accounts(client, deployment):
            ref = Ref("v1", "ServiceAccount", account, namespace)
            going += [ref] if is_managed(client.get(ref)) else []
    _delete(task, going, [Kept(Ref.of(obj), "someone else made it") for obj in kept])
    is_gone = any(change.ref == refs[0] for change in task.changes)
    if task.params["wait"] and is_gone:  # Until then their ports are taken.
        Waiter(task).until_gone(pods)


def prune(task: Task, workload: Workload, wanted: Sequence[Object]) -> None:
    """Delete what the router no longer has. A Secret that is not written may still be in use."""
    router, staying = workload.router, {Ref.of(obj) for obj in wanted}
    refs = manifests.owned_refs(router.program, router.name, router.namespace)
    unused = [ref for ref in refs if ref not in staying and ref.kind != "Secret"]
    own = own_objects(task.client, unused, router.name, router.namespace)
    _delete(task, [Ref.of(obj) for obj in own])


def _other_accounts(client: Client, router: Object) -> set[str]:
    """Return the accounts that the namespace's other workloads run as."""
    namespace, uid = router["metadata"]["namespace"], router["metadata"]["uid"]
    return {
        dig(pod_spec(each), "serviceAccountName")
        for group, kind in _WORKLOADS
        for each in client.list(f"{group}/v1", kind, namespace)
        for owners in [dig(each, "metadata", "ownerReferences", default=())]
        if uid not in {each["metadata"]["uid"], *(owner["uid"] for owner in owners)}
    }


def _delete(task: Task, refs: Sequence[Ref], kept: Sequence[Kept] = ()) -> None:
    applier = Applier(task, Waiter(task), FIELD_MANAGER, DeletionRule(task.client))
    applier.delete(refs)
    for each in (*kept, *applier.kept.values()):
        task.warn(f"Kept {each}")
        task.reported.setdefault("kept", []).append(each.as_result())
