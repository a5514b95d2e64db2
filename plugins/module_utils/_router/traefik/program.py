# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Traefik 3, for Ingress and Gateway API."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence

from ..._rules.errors import InputError, refuse
from ..._rules.objects import Object, Ref
from ..manifests import READ, rule
from ..model import HOME, Complaint, Obstacle, Program, Router, Site, Workload
from ..ports import Listener
from . import arguments, gateway, log
from .arguments import FOLDER, GATEWAY, INGRESS, STATS, STOP_DELAY, WEB, WEBSECURE, is_before, is_on

_NETWORKING = "networking.k8s.io"
_PUBLISHING = f"{INGRESS}.ingressendpoint"
_ADDRESS = re.compile(r"^(--entrypoints\.[^.]+\.address=).*:", re.IGNORECASE)
_CONFIGURATION = "trimtab/traefik-configuration"
_USER = 65532
_FIRST_OPEN_PORT = 1024


class Traefik(Program):
    type = "traefik"
    options = ("args", "gateway_api")
    component = "traefik"
    default_image = "docker.io/library/traefik:${version}"
    default_version = "v3.7.1"
    health_path = "/ping"

    def recognises(self, container: Object) -> bool:
        return f"--entrypoints.{WEB}.address" in arguments.flags(container)

    def settings(self, router: Router, openshift: bool) -> Object:
        if not router.stats_port:
            raise InputError("stats_port: the type traefik cannot honour 0: its probes need a port")
        env = [{"name": name, "value": value} for name, value in sorted(router.env.items())]
        return {"args": arguments.generate(router)} | ({"env": env} if env else {})

    def listeners(self, container: Object) -> list[Listener]:
        return arguments.listeners(container)

    def template(self, router: Router, bound: Sequence[Listener], openshift: bool) -> Object:
        ping = {"path": self.health_path, "port": bound[2].port}
        started = ping | {"path": "/", "httpHeaders": [{"name": "Host", "value": _gate(router)}]}
        if arguments.narrowing(self.settings(router, openshift), router):
            started = ping
        of_pod, of_container = _security(router, bound, openshift)
        container: Object = {
            "startupProbe": {"httpGet": started, "periodSeconds": 1, "failureThreshold": 300},
            "livenessProbe": {"httpGet": ping, "periodSeconds": 10, "timeoutSeconds": 5},
            "readinessProbe": {"httpGet": ping, "periodSeconds": 2, "timeoutSeconds": 5},
            "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
            "securityContext": of_container,
            "volumeMounts": [{"name": "configuration", "mountPath": FOLDER, "readOnly": True}],
        }
        if router.own_options.get("gateway_api"):  # Nothing shows when Gateways have been read.
            container["readinessProbe"] |= {"successThreshold": 3}
        # Traefik watches the folder of its configuration, so a new certificate must arrive there.
        field = {"fieldPath": f"metadata.annotations['{_CONFIGURATION}']"}
        sources = [
            {"downwardAPI": {"items": [{"path": "trimtab.yml", "fieldRef": field}]}},
            {"secret": {"name": f"{router.name}-certs"}},
        ]
        pod = {
            "terminationGracePeriodSeconds": STOP_DELAY + 45,
            "securityContext": of_pod,
            "containers": [container],
            "volumes": [{"name": "configuration", "projected": {"sources": sources}}],
        }
        return {"metadata": {"annotations": {_CONFIGURATION: _configuration()}}, "spec": pod}

    def check(self, workload: Workload) -> list[str]:
        problems = [*arguments.problems(workload.container)]
        if is_before(workload.image, (3, 0)):
            problems.append(f"image: {workload.image} is older than Traefik 3")
        refuse(problems)
        return []

    def survey(self, workload: Workload, site: Site) -> list[Object]:
        if is_on(workload.container, GATEWAY):
            gateway.check_kinds(site.client, workload)
        return []

    def rules(self, workload: Workload) -> list[Object]:
        rules = [
            rule(_NETWORKING, "ingresses", *READ),
            rule(_NETWORKING, "ingressclasses", *READ),
            rule("", "services", *READ),
            rule("", "secrets", *READ),
            rule("", "nodes", *READ),
            rule("discovery.k8s.io", "endpointslices", *READ),
        ]
        if is_before(workload.image, (3, 1)):
            rules.append(rule("", "endpoints", *READ))
        if is_on(workload.container, _PUBLISHING):
            rules.append(rule(_NETWORKING, "ingresses/status", "update"))
        if is_on(workload.container, GATEWAY):
            rules += gateway.rules(workload)
        return rules

    def objects(self, workload: Workload) -> list[Object]:
        router = workload.router
        labels = {**router.metadata()["labels"], HOME: router.namespace}
        header = {"name": router.name, "labels": labels}
        spec = {"controller": "traefik.io/ingress-controller"}
        kind = {"apiVersion": f"{_NETWORKING}/v1", "kind": "IngressClass"}
        # /ping answers before any Ingress has been read, when every site would still get 404. This
        # one answers only after that, and by a redirect to /ping, so it needs no ready backend.
        gate = _ingress(router, f"{router.name}-started", _gate(router), "/", router.name, "http")
        gate["metadata"]["annotations"] = {
            "traefik.ingress.kubernetes.io/router.entrypoints": STATS,
            "traefik.ingress.kubernetes.io/router.middlewares": "started@file",
        }
        gateways = (
            gateway.objects(workload, header) if router.own_options.get("gateway_api") else []
        )
        return [{**kind, "metadata": header, "spec": spec}, gate, *gateways]

    def awaited(self, workload: Workload) -> list[Ref]:
        return [Ref.of(obj) for obj in self.objects(workload) if obj["kind"] == "Gateway"]

    def owned_refs(self, name: str, namespace: str) -> list[Ref]:
        return [
            Ref(f"{_NETWORKING}/v1", "IngressClass", name),
            Ref(f"{_NETWORKING}/v1", "Ingress", f"{name}-started", namespace),
            Ref(f"{_NETWORKING}/v1", "Ingress", f"{name}-canary", namespace),
            *gateway.refs(name, namespace),
        ]

    def canary(self, workload: Workload, name: str, host: str, service: str) -> Object:
        return _ingress(workload.router, name, host, self.health_path, service, "stats")

    def obstacles(self, workload: Workload, namespace: Object, *, by_url: bool) -> list[Obstacle]:
        guards = (f"--entrypoints.{name}.http.middlewares" for name in (WEB, WEBSECURE))
        suspects = [flag for flag in guards if is_on(workload.container, flag)]
        suspects += arguments.narrowing(workload.container, workload.router)
        return [Obstacle(f"{flag} may keep the canary out") for flag in suspects]

    def prepare_trial(self, container: Object) -> bool:
        container["args"] = [
            _ADDRESS.sub(r"\1:", each)  # It may be an address of the node.
            for each in container["args"]
            if not each.lower().startswith(_PUBLISHING)
        ]
        return not is_on(container, GATEWAY)  # That provider always writes status.

    def complaint(self, text: str, container: Object) -> Complaint | None:
        return log.complaint(text, container)

    def redirects_http(self, workload: Workload) -> bool:
        return is_on(workload.container, f"--entrypoints.{WEB}.http.redirections")


def _gate(router: Router) -> str:
    return f"{router.name}.{router.namespace}.started.invalid"


def _configuration() -> str:
    """Return what Traefik takes only from a file."""
    certificate = {"certFile": f"{FOLDER}/tls.crt", "keyFile": f"{FOLDER}/tls.key"}
    redirect = {"regex": "^.*$", "replacement": Traefik.health_path}
    return json.dumps(
        {
            "tls": {"stores": {"default": {"defaultCertificate": certificate}}},
            "http": {"middlewares": {"started": {"redirectRegex": redirect}}},
        }
    )


def _security(router: Router, bound: Sequence[Listener], openshift: bool) -> tuple[Object, Object]:
    """Return the contexts of pod and container, which meet the level `restricted` if they can."""
    container: Object = {
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "readOnlyRootFilesystem": True,
    }
    pod: Object = {"runAsNonRoot": True}
    if not openshift:  # There the SCC sets these, and would refuse ours.
        pod |= {
            "runAsUser": _USER,
            "runAsGroup": _USER,
            "seccompProfile": {"type": "RuntimeDefault"},
        }
    if (lowest := min(each.port for each in bound)) >= _FIRST_OPEN_PORT:
        return pod, container
    if not router.host_network:
        pod["sysctls"] = [{"name": "net.ipv4.ip_unprivileged_port_start", "value": "0"}]
    elif openshift:
        raise InputError(
            f"host_network: on OpenShift, Traefik cannot bind the node's port {lowest}. Set it to "
            'false, with ports such as "8000:80" and "8443:443"'
        )
    else:  # A capability reaches only root, and the node's own settings are not ours to change.
        pod |= {"runAsNonRoot": False, "runAsUser": 0}
        container["capabilities"]["add"] = ["NET_BIND_SERVICE"]
    return pod, container


def _ingress(router: Router, name: str, host: str, path: str, service: str, port: str) -> Object:
    backend = {"service": {"name": service, "port": {"name": port}}}
    paths = [{"path": path, "pathType": "Exact", "backend": backend}]
    return {
        "apiVersion": f"{_NETWORKING}/v1",
        "kind": "Ingress",
        "metadata": router.metadata() | {"name": name},
        "spec": {
            "ingressClassName": router.name,
            "rules": [{"host": host, "http": {"paths": paths}}],
        },
    }
