# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reads who else is on the nodes that a router is meant for, or soon will be."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from .._kube.client import Client
from .._kube.parallel import in_parallel
from .._rules.conditions import condition
from .._rules.errors import InputError
from .._rules.objects import Object, Ref, dig
from .model import Workload
from .options import OPTIONS, parse_router
from .placement import Tenant, eligible
from .programs import claims
from .workload import workload_on

_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"
_FEW_NODES = 50  # For more, one list of all pods is cheaper than a list per node.


def pods_of(client: Client, deployment: Object) -> list[Object]:
    wanted = deployment["spec"]["selector"].get("matchLabels") or {}
    selector = ",".join(f"{key}={value}" for key, value in wanted.items())
    namespace = deployment["metadata"]["namespace"]
    pods = client.list("v1", "Pod", namespace, labels=selector, fields=_UNFINISHED)
    return [pod for pod in pods if _belongs_to(pod, Ref.of(deployment))]


def serving_pods(client: Client, deployment: Object) -> list[Object]:
    return [
        pod
        for pod in pods_of(client, deployment)
        if condition(pod, "Ready").get("status") == "True"
        and not dig(pod, "metadata", "deletionTimestamp")
    ]


def planned_routers(
    entries: Sequence[Mapping[str, Any]], nodes: Sequence[Object], openshift: bool
) -> dict[Ref, Workload | None]:
    """Return what each entry of `alongside` will deploy, or None if it is to be removed."""
    planned: dict[Ref, Workload | None] = {}
    for entry in entries:
        given = {key: value for key, value in entry.items() if value is not None}
        checked = ArgumentSpecValidator(OPTIONS).validate(given)
        params = checked.validated_parameters
        if checked.error_messages:  # Its own task will say what is wrong with it.
            continue
        ref = Ref("apps/v1", "Deployment", params["name"], params["namespace"])
        if params["state"] == "absent":
            planned[ref] = None
            continue
        with suppress(InputError):
            planned[ref] = workload_on(nodes, parse_router(params), openshift)
    return planned


def running_routers(client: Client) -> Sequence[Object]:
    return client.list("apps/v1", "Deployment", labels="router")


def other_tenants(
    client: Client,
    deployment: Object,
    nodes: Sequence[Object],
    planned: Mapping[Ref, Workload | None],
) -> list[Tenant]:
    """Return other routers, live or planned, and other pods that take ports on these nodes."""
    own = Ref.of(deployment)
    routers = {Ref.of(each): each for each in running_routers(client)}
    routers = {ref: each for ref, each in routers.items() if ref not in planned} | {
        ref: each.deployment for ref, each in planned.items() if each
    }
    routers.pop(own, None)
    pods = [
        pod
        for pod in _pods_on(client, eligible(deployment["spec"]["template"]["spec"], nodes))
        if not any(_belongs_to(pod, ref) for ref in (own, *routers, *planned))
        and not dig(pod, "metadata", "deletionTimestamp")
        and claims(pod["spec"])
    ]
    return [_router_tenant(client, each) for each in routers.values()] + [
        Tenant(_described(pod), pod["spec"], frozenset([pod["spec"]["nodeName"]])) for pod in pods
    ]


def _router_tenant(client: Client, deployment: Object) -> Tenant:
    ref, spec = Ref.of(deployment), deployment["spec"]
    pods = pods_of(client, deployment)
    staying = (pod for pod in pods if not dig(pod, "metadata", "deletionTimestamp"))
    placed = frozenset(filter(None, (pod["spec"].get("nodeName") for pod in staying)))
    waiting = max(0, spec["replicas"] - len(placed))
    return Tenant(f"router {ref.namespace}/{ref.name}", spec["template"]["spec"], placed, waiting)


def _pods_on(client: Client, nodes: set[str]) -> list[Object]:
    if len(nodes) > _FEW_NODES:
        everywhere = client.list("v1", "Pod", fields=_UNFINISHED)
        return [pod for pod in everywhere if pod["spec"].get("nodeName") in nodes]
    lists = in_parallel(
        lambda node: client.list("v1", "Pod", fields=f"spec.nodeName={node},{_UNFINISHED}"),
        sorted(nodes),
    )
    return [pod for pods in lists for pod in pods]


def _belongs_to(pod: Object, deployment: Ref) -> bool:
    replica_set = f"{deployment.name}-{dig(pod, 'metadata', 'labels', 'pod-template-hash')}"
    owners = dig(pod, "metadata", "ownerReferences", default=())
    return pod["metadata"]["namespace"] == deployment.namespace and any(
        (owner["kind"], owner["name"]) == ("ReplicaSet", replica_set) for owner in owners
    )


def _described(pod: Object) -> str:
    ref = Ref.of(pod)
    owners = dig(pod, "metadata", "ownerReferences", default=())
    owner = "".join(f" ({each['kind']} {each['name']})" for each in owners[:1])
    return f"pod {ref.namespace}/{ref.name}{owner}"
