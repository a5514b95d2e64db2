# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The router's Deployment: generated, then edited."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from .._rules.errors import InputError, refuse
from .._rules.objects import Object, dig
from .edits import apply_edits
from .model import Router, Workload, container_of, pod_of
from .placement import eligible
from .ports import Listener, Port, conflicts_within


def build_workload(router: Router, *, replicas: int = 1, openshift: bool = False) -> Workload:
    """Return the Deployment, or refuse one whose pod could not work on any cluster.

    Edits can move the listeners or change the replicas, and the declared ports, the probes and the
    strategy must follow. So a draft is edited first, only to learn where things end up.
    """
    program = router.program
    given = {"name": "router", "image": router.image, **program.settings(router, openshift)}
    bound, takes_host_ports = program.listeners(given), True
    for _draft_then_final in range(2):
        ports = _named_ports(router, bound)
        template = program.template(router, bound, openshift)
        template["spec"]["containers"][0] |= {**given, "ports": _declared(ports)}
        generated = _deployment(router, template, replicas, takes_host_ports)
        deployment, outcomes = apply_edits(generated, router.edits)
        _check_shape(deployment)
        annotate(deployment, dig(template, "metadata", "annotations", default={}))
        bound = program.listeners(container_of(deployment))
        refuse(conflicts_within(pod_of(deployment), bound))
        workload = Workload(router, openshift, deployment, outcomes, bound, ports)
        replicas, takes_host_ports = deployment["spec"]["replicas"], bool(workload.claims)
    if deployment["spec"]["strategy"]["type"] == "Recreate":
        deployment["spec"]["strategy"].pop("rollingUpdate", None)
    return workload


def workload_on(nodes: Sequence[Object], router: Router, openshift: bool) -> Workload:
    """The same with the replicas that were asked for, or else one for each selected node."""
    replicas = router.replicas
    if replicas is None:
        replicas = len(eligible(build_workload(router).pod, nodes)) or 1
    return build_workload(router, replicas=replicas, openshift=openshift)


def annotate(deployment: Object, annotations: Mapping[str, str]) -> None:
    """Annotate the pods after the edits, which may have replaced the whole mapping."""
    if annotations:
        header = deployment["spec"]["template"]["metadata"]
        header["annotations"] = {**annotations, **(header.get("annotations") or {})}


def rolling_update(replicas: int, takes_host_ports: bool) -> Object:
    """Pick limits under which a rollout can always move.

    A new pod cannot start beside an old one that holds its host ports, and a spare node may be gone
    by the next rollout. So old pods go first, even when a quarter of them is less than one.
    """
    if takes_host_ports:
        return {"maxSurge": 0, "maxUnavailable": "25%" if replicas >= 4 else 1}
    return {"maxSurge": "25%", "maxUnavailable": 0}


def _named_ports(router: Router, bound: Sequence[Listener]) -> dict[str, Port]:
    """Name the listed ports, and add the public listeners that the list leaves out."""
    names = dict(zip((each.port for each in bound), ("http", "https", "stats"), strict=False))
    ports = {}
    for port in router.ports:
        name = names.get(port.container) if port.protocol == "TCP" else None
        ports[name or f"{port.container}-{port.protocol.lower()}"] = port
    for number, name in names.items():
        ports.setdefault(name, Port(number, number if router.host_network else None))
    return ports


def _declared(ports: Mapping[str, Port]) -> list[Object]:
    return [
        {"name": name, "containerPort": port.container, "protocol": port.protocol}
        | ({"hostPort": port.host} if port.host else {})
        for name, port in ports.items()
    ]


def _deployment(router: Router, template: Object, replicas: int, takes_host_ports: bool) -> Object:
    selector = {"router": router.name}
    pod: Object = {"serviceAccountName": router.service_account, **template["spec"]}
    if router.host_network:
        pod |= {"hostNetwork": True, "dnsPolicy": "ClusterFirstWithHostNet"}
    if router.selector:
        pod["nodeSelector"] = dict(router.selector)
    if router.tolerations:
        pod["tolerations"] = list(router.tolerations)
    if not takes_host_ports:
        pod["topologySpreadConstraints"] = [
            {
                "labelSelector": {"matchLabels": dict(selector)},
                "maxSkew": 1,
                "topologyKey": "kubernetes.io/hostname",
                "whenUnsatisfiable": "ScheduleAnyway",
            }
        ]
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": router.metadata(),
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": dict(selector)},
            "strategy": {
                "type": "RollingUpdate",
                "rollingUpdate": rolling_update(replicas, takes_host_ports),
            },
            "template": {"metadata": {"labels": dict(selector)}, "spec": pod},
        },
    }


def _check_shape(deployment: Object) -> None:
    """Refuse edits that break what is read here. The server's dry run judges the rest."""

    def mappings(name: str, value: Any) -> list[Object]:
        if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
            raise InputError(f"edits: they leave {name} as {value!r}, not a list of mappings")
        return value

    for path in (
        "metadata.labels",
        "spec.selector.matchLabels",
        "spec.template.metadata.labels",
        "spec.template.spec",
    ):
        if not isinstance(dig(deployment, *path.split(".")), dict):
            raise InputError(f"edits: they leave no mapping at {path}")
    if not isinstance(deployment["spec"]["replicas"], int):
        raise InputError("edits: spec.replicas must be a whole number")
    pod = pod_of(deployment)
    header = deployment["spec"]["template"]["metadata"]
    for holder, name in ((pod, "nodeSelector"), (header, "annotations")):
        if not isinstance(holder.get(name) or {}, dict):
            raise InputError(f"edits: they leave {name} as {holder[name]!r}, not a mapping")
    mappings("tolerations", pod.get("tolerations") or [])
    if not pod.get("containers"):
        raise InputError("edits: they leave the pod without a container")
    for container in mappings("containers", pod["containers"]):
        if not isinstance(container.get("args") or [], list):
            raise InputError(f"edits: they leave args as {container['args']!r}, not a list")
        for item in mappings("env", container.get("env") or []):
            if not isinstance(item.get("name"), str):
                raise InputError(f"edits: the variable {item!r} has no name")
        for item in mappings("ports", container.get("ports") or []):
            if not isinstance(item.get("containerPort"), int):
                raise InputError(f"edits: the port {item!r} has no number in containerPort")
