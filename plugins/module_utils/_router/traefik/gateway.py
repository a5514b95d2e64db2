# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Gateway API: the kinds that Traefik needs, its rights to them, and its class and Gateway."""

from __future__ import annotations

from ..._kube.client import Client
from ..._rules.errors import InputError
from ..._rules.objects import Object, Ref
from ..manifests import READ, rule
from ..model import Workload
from .arguments import GATEWAY, is_before, is_on

GROUP = "gateway.networking.k8s.io"
# Traefik serves no Gateway until it has listed each of these, from the release given.
_KINDS = (
    ("GatewayClass", "gatewayclasses", "v1", (3, 0)),
    ("Gateway", "gateways", "v1", (3, 0)),
    ("HTTPRoute", "httproutes", "v1", (3, 0)),
    ("ReferenceGrant", "referencegrants", "v1beta1", (3, 0)),
    ("GRPCRoute", "grpcroutes", "v1", (3, 2)),
    ("BackendTLSPolicy", "backendtlspolicies", "v1", (3, 6)),
    ("TLSRoute", "tlsroutes", "v1", (3, 7)),
)
_EXPERIMENTAL_KINDS = (
    ("TCPRoute", "tcproutes", "v1alpha2", (3, 0)),
    ("TLSRoute", "tlsroutes", "v1alpha2", (3, 0)),
    ("BackendTLSPolicy", "backendtlspolicies", "v1alpha3", (3, 2)),
)


def check_kinds(client: Client, workload: Workload) -> None:
    missing = [
        f"{plural}.{GROUP} ({version})"
        for kind, (plural, version) in _needed(workload).items()
        if not client.serves(f"{GROUP}/{version}", kind)
    ]
    if missing:
        raise InputError(
            f"gateway_api: the cluster lacks CRDs that this Traefik needs: {', '.join(missing)}. "
            "Install those of Gateway API, 1.5 or later for Traefik 3.7"
        )


def rules(workload: Workload) -> list[Object]:
    needed = _needed(workload)
    granted = [rule("", "namespaces", *READ)]
    if "BackendTLSPolicy" in needed:  # Its CAs are in ConfigMaps.
        granted.append(rule("", "configmaps", *READ))
    for kind, (plural, _version) in needed.items():
        if kind == "ReferenceGrant":
            granted.append(rule(GROUP, plural, *READ))
        else:
            granted += [
                rule(GROUP, plural, "get", *READ),
                rule(GROUP, f"{plural}/status", "update"),
            ]
    return granted


def refs(name: str, namespace: str) -> list[Ref]:
    return [
        Ref(f"{GROUP}/v1", "GatewayClass", name),
        Ref(f"{GROUP}/v1", "Gateway", name, namespace),
    ]


def objects(workload: Workload, class_header: Object) -> list[Object]:
    router = workload.router

    def listener(name: str) -> Object:
        return {
            "name": name,
            "protocol": name.upper(),
            "port": workload.ports[name].container,  # Traefik finds the entry point by it.
            "allowedRoutes": {"namespaces": {"from": "All"}},
        }

    certificate = {"group": "", "kind": "Secret", "name": f"{router.name}-certs"}
    tls = {"mode": "Terminate", "certificateRefs": [certificate]}
    listeners = [listener("http"), listener("https") | {"tls": tls}]
    return [
        {
            "apiVersion": f"{GROUP}/v1",
            "kind": "GatewayClass",
            "metadata": class_header,
            "spec": {"controllerName": "traefik.io/gateway-controller"},
        },
        {
            "apiVersion": f"{GROUP}/v1",
            "kind": "Gateway",
            "metadata": router.metadata(),
            "spec": {"gatewayClassName": router.name, "listeners": listeners},
        },
    ]


def _needed(workload: Workload) -> dict[str, tuple[str, str]]:
    is_experimental = is_on(workload.container, f"{GATEWAY}.experimentalchannel")
    return {
        kind: (plural, version)
        for kind, plural, version, since in (*(_EXPERIMENTAL_KINDS * is_experimental), *_KINDS)
        if not is_before(workload.image, since)
    }
