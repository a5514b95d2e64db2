# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The CA that checks the backends of `reencrypt` Routes that name none.

Given no such CA, the router connects with `verify none`.
"""

from __future__ import annotations

from ..._kube.client import Client
from ..._rules.errors import ApiError, InputError
from ..._rules.objects import Object, Ref, dig
from ..model import Site, Workload, container_of
from .releases import Feature, has
from .shards import Shard, routes_of

VARIABLE = "DEFAULT_DESTINATION_CA_PATH"
_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
_SERVING_CERTIFICATE = [
    f"service.{stage}.openshift.io/serving-cert-secret-name" for stage in ("alpha", "beta")
]
_MOST_NAMED = 50


def default_ca(openshift: bool) -> str:
    """Return a file that every pod has: OpenShift's service CA, or else the cluster's own."""
    return f"{_ACCOUNT}/service-ca.crt" if openshift else f"{_ACCOUNT}/ca.crt"


def check_routes(workload: Workload, site: Site) -> None:
    """Refuse the update that starts to verify, if that would cut off Routes that are served now."""
    is_chosen = VARIABLE in workload.router.env
    if is_chosen or workload.env.get(VARIABLE) != default_ca(workload.openshift):
        return
    if site.live and _verifies(container_of(site.live), workload.openshift):
        return
    remedy = (
        f"Give each a spec.tls.destinationCACertificate, or set env.{VARIABLE}: to the file of "
        'a CA that you mount, or to "" to go on without verifying'
    )
    try:
        routes = _unverifiable(site.client, workload, site.live)
    except ApiError as error:
        if error.status != 403:
            raise
        if site.live:
            raise InputError(
                "this update starts to verify the backends of reencrypt Routes, and which of them "
                f"name no CA cannot be read: {error}. {remedy}"
            ) from None
        return
    if routes:
        more = f" and {len(routes) - _MOST_NAMED} more" if len(routes) > _MOST_NAMED else ""
        text = (
            "these reencrypt Routes name no CA, and would be cut off once their backends are "
            f"verified: {', '.join(routes[:_MOST_NAMED])}{more}. {remedy}"
        )
        if site.live:
            raise InputError(text, routes=routes)
        site.warn(text)


def _verifies(container: Object, openshift: bool) -> bool:
    implied = openshift and not has(container.get("image", ""), Feature.NO_IMPLIED_SERVICE_CA)
    return implied or any(
        each["name"] == VARIABLE and (each.get("value") or each.get("valueFrom"))
        for each in container.get("env") or ()
    )


def _unverifiable(client: Client, workload: Workload, live: Object | None) -> list[str]:
    shards = [Shard.of(each) for each in (workload.deployment, live) if each]
    routes = [
        route
        for route in routes_of(client, shards)
        if dig(route, "spec", "tls", "termination") == "reencrypt"
        and not dig(route, "spec", "tls", "destinationCACertificate")
        and not _is_rejected(route, workload.router.name)
        and not (workload.openshift and _has_serving_certificate(client, route))
    ]
    return sorted(f"{ref.namespace}/{ref.name}" for ref in map(Ref.of, routes))


def _is_rejected(route: Object, router: str) -> bool:
    return any(
        (each.get("type"), each.get("status")) == ("Admitted", "False")
        for ingress in dig(route, "status", "ingress", default=())
        if ingress.get("routerName") == router
        for each in ingress.get("conditions") or ()
    )


def _has_serving_certificate(client: Client, route: Object) -> bool:
    """Say whether OpenShift's service CA has signed for all of a Route's backends."""
    spec, namespace = route["spec"], route["metadata"]["namespace"]
    backends = [spec["to"], *(spec.get("alternateBackends") or ())]
    services = (client.get(Ref("v1", "Service", each["name"], namespace)) for each in backends)
    return all(
        any(dig(service, "metadata", "annotations", key) for key in _SERVING_CERTIFICATE)
        for service in services
    )
