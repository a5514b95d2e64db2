# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The router's Deployment: generated, then edited."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._rules.errors import InputError, refuse
from .._rules.objects import Object, dig
from . import labels
from .edits import Outcome, apply_edits
from .options import Router
from .ports import (
    CONTROLLER,
    Listener,
    Port,
    claims,
    conflicts_within,
    environment,
    listeners,
    older_than,
    traffic_ports,
)

MANAGED_BY = {"app.kubernetes.io/managed-by": "trimtab-router"}
_CERTIFICATE_FOLDER = "/etc/pki/tls/private"
_READY_PATH_SINCE = (3, 11)
# A stopping router waits 45 s for load balancers to notice, then drains for up to 30 s.
_SHUTDOWN_SECONDS = 90


@dataclass(frozen=True)
class Workload:
    deployment: Object
    edits: Sequence[Outcome]
    listeners: Sequence[Listener]
    ports: Mapping[str, Port]  # by name

    @property
    def pod(self) -> Object:
        return _pod(self.deployment)

    @property
    def image(self) -> str:
        return str(self.pod["containers"][0].get("image"))

    @property
    def env(self) -> dict[str, str]:
        return environment(self.pod["containers"][0])


def metadata(router: Router, suffix: str = "") -> Object:
    own = {"router": router.name, **MANAGED_BY}
    return {"name": router.name + suffix, "namespace": router.namespace, "labels": own}


def build_workload(router: Router, *, replicas: int = 1, openshift: bool = False) -> Workload:
    """Return the Deployment, or refuse one whose pod could not work on any cluster.

    Edits can move the listeners or change the replicas, and the declared ports, the probes and the
    strategy must follow. So a draft is edited first, only to learn where things end up.
    """
    bound = listeners({"image": router.image, "env": _variables(router)})
    takes_host_ports = True
    for _draft_then_final in range(2):
        ports = _named_ports(router, bound)
        container = _container(router, ports, bound[2], openshift)
        generated = _deployment(router, container, replicas, takes_host_ports)
        deployment, outcomes = apply_edits(generated, router.edits)
        _check_shape(deployment)
        pod, replicas = _pod(deployment), deployment["spec"]["replicas"]
        refuse(conflicts_within(pod))
        bound, takes_host_ports = listeners(pod["containers"][0]), bool(claims(pod))
    if deployment["spec"]["strategy"]["type"] == "Recreate":
        deployment["spec"]["strategy"].pop("rollingUpdate", None)
    workload = Workload(deployment, outcomes, bound, ports)
    for variable in ("ROUTE_LABELS", "NAMESPACE_LABELS"):
        labels.parse(workload.env.get(variable, ""), variable)
    return workload


def rolling_update(replicas: int, takes_host_ports: bool) -> Object:
    """Pick limits under which a rollout can always move.

    A new pod cannot start beside an old one that holds its host ports, and a spare node may be gone
    by the next rollout. So old pods go first, even when a quarter of them is less than one.
    """
    if takes_host_ports:
        return {"maxSurge": 0, "maxUnavailable": "25%" if replicas >= 4 else 1}
    return {"maxSurge": "25%", "maxUnavailable": 0}


def _pod(deployment: Object) -> Object:
    pod: Object = deployment["spec"]["template"]["spec"]
    return pod


def _variables(router: Router) -> list[Object]:
    http, https = traffic_ports(router.ports)
    values = {
        "DEFAULT_CERTIFICATE_DIR": _CERTIFICATE_FOLDER,
        "ROUTER_SERVICE_NAME": router.name,
        "ROUTER_SERVICE_NAMESPACE": router.namespace,
        "ROUTER_SERVICE_HTTP_PORT": str(http),
        "ROUTER_SERVICE_HTTPS_PORT": str(https),
        "STATS_PORT": str(router.stats_port),
    }
    if router.stats_port:
        values["ROUTER_LISTEN_ADDR"] = f"0.0.0.0:{router.env.get('STATS_PORT', router.stats_port)}"
        values["ROUTER_METRICS_TYPE"] = "haproxy"
    if router.domain:
        values["ROUTER_DOMAIN"] = router.domain
    variables: dict[str, Object] = {
        f"STATS_{key.upper()}": {
            "valueFrom": {"secretKeyRef": {"name": f"{router.name}-stats", "key": key}}
        }
        for key in ("username", "password")
    }
    variables |= {name: {"value": value} for name, value in {**values, **router.env}.items()}
    return [{"name": name, **source} for name, source in sorted(variables.items())]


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


def _deployment(router: Router, container: Object, replicas: int, takes_host_ports: bool) -> Object:
    selector = {"router": router.name}
    pod: Object = {
        "serviceAccountName": router.service_account,
        "terminationGracePeriodSeconds": _SHUTDOWN_SECONDS,
        "containers": [container],
        "volumes": [
            {"name": "server-certificate", "secret": {"secretName": f"{router.name}-certs"}}
        ],
    }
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
        "metadata": metadata(router),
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


def _container(
    router: Router, ports: Mapping[str, Port], stats: Listener, openshift: bool
) -> Object:
    def probe(path: str, **timing: int) -> Object:
        return {"httpGet": {"path": path, "port": stats.port}, "timeoutSeconds": 5, **timing}

    knows_ready = stats.process == CONTROLLER and not older_than(router.image, _READY_PATH_SINCE)
    # HAProxy gets low ports from a file capability, which counts as an escalation.
    security: Object = {"allowPrivilegeEscalation": True}
    if not openshift:  # There the SCC sets these, and would refuse ours.
        security["capabilities"] = {"drop": ["ALL"], "add": ["NET_BIND_SERVICE"]}
        security["seccompProfile"] = {"type": "RuntimeDefault"}
    return {
        "name": "router",
        "image": router.image,
        "env": _variables(router),
        "ports": [
            {"name": name, "containerPort": port.container, "protocol": port.protocol}
            | ({"hostPort": port.host} if port.host else {})
            for name, port in ports.items()
        ],
        # The router logs each failed probe. More would push the cause out of its last lines.
        "startupProbe": probe("/healthz", periodSeconds=3, failureThreshold=40),
        "livenessProbe": probe("/healthz", periodSeconds=10),
        "readinessProbe": probe("/healthz/ready" if knows_ready else "/healthz", periodSeconds=2),
        "resources": {"requests": {"cpu": "100m", "memory": "256Mi"}},
        "securityContext": security,
        "volumeMounts": [
            {"name": "server-certificate", "mountPath": _CERTIFICATE_FOLDER, "readOnly": True}
        ],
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
    pod = _pod(deployment)
    header = deployment["spec"]["template"]["metadata"]
    for holder, name in ((pod, "nodeSelector"), (header, "annotations")):
        if not isinstance(holder.get(name) or {}, dict):
            raise InputError(f"edits: they leave {name} as {holder[name]!r}, not a mapping")
    mappings("tolerations", pod.get("tolerations") or [])
    if not pod.get("containers"):
        raise InputError("edits: they leave the pod without a container")
    for container in mappings("containers", pod["containers"]):
        for item in mappings("env", container.get("env") or []):
            if not isinstance(item.get("name"), str):
                raise InputError(f"edits: the variable {item!r} has no name")
        for item in mappings("ports", container.get("ports") or []):
            if not isinstance(item.get("containerPort"), int):
                raise InputError(f"edits: the port {item!r} has no number in containerPort")
