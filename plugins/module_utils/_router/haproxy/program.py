# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""OpenShift's router: a controller that reads Routes, and HAProxy, in one container."""

from __future__ import annotations

from collections.abc import Sequence

from ..._rules.errors import refuse
from ..._rules.objects import Object, Ref, dig
from .. import labels
from ..certificate import Weakness
from ..manifests import READ, rule
from ..model import (
    MANAGED_BY,
    Complaint,
    Obstacle,
    Program,
    Router,
    Site,
    Workload,
    environment,
    is_managed,
)
from ..ports import Listener, traffic_ports
from . import log, reencrypt, settings, shards
from .listeners import CONTROLLER, listeners
from .releases import Feature, has
from .route_crd import ROUTE_API, ROUTE_CRD, route_crd
from .settings import is_true

_CERTIFICATE_FOLDER = "/etc/pki/tls/private"
# A stopping router waits 45 s for load balancers to notice, then drains for up to 30 s.
_SHUTDOWN_SECONDS = 90


class HAProxy(Program):
    type = "haproxy"
    options = (*shards.OPTIONS, "extended_validation", "stats_username", "stats_password")
    variables = "ROUTER_.*|(ROUTE|NAMESPACE|PROJECT)_LABELS|SSL_M(IN|AX)_VERSION|STATS_.*"
    component = "haproxy-router"
    health_path = "/healthz"

    def recognises(self, container: Object) -> bool:
        signs = {"ROUTER_SERVICE_HTTP_PORT", "ROUTER_LISTEN_ADDR", "ROUTER_METRICS_TYPE"}
        return bool(signs & environment(container).keys())

    def settings(self, router: Router, openshift: bool) -> Object:
        variables: dict[str, Object] = {
            f"STATS_{key.upper()}": {
                "valueFrom": {"secretKeyRef": {"name": f"{router.name}-stats", "key": key}}
            }
            for key in ("username", "password")
        }
        values = {**_variables(router, openshift), **router.env}
        variables |= {name: {"value": value} for name, value in values.items()}
        return {"env": [{"name": name, **source} for name, source in sorted(variables.items())]}

    def listeners(self, container: Object) -> list[Listener]:
        return listeners(container)

    def template(self, router: Router, bound: Sequence[Listener], openshift: bool) -> Object:
        stats = bound[2]

        def probe(path: str, **timing: int) -> Object:
            return {"httpGet": {"path": path, "port": stats.port}, "timeoutSeconds": 5, **timing}

        knows_ready = stats.process == CONTROLLER and has(router.image, Feature.READY_PATH)
        # HAProxy gets low ports from a file capability, which counts as an escalation.
        security: Object = {"allowPrivilegeEscalation": True}
        if not openshift:  # There the SCC sets these, and would refuse ours.
            security["capabilities"] = {"drop": ["ALL"], "add": ["NET_BIND_SERVICE"]}
            security["seccompProfile"] = {"type": "RuntimeDefault"}
        volume = {"name": "server-certificate"}
        container = {
            # The router logs each failed probe. More would push the cause out of its last lines.
            "startupProbe": probe("/healthz", periodSeconds=3, failureThreshold=40),
            "livenessProbe": probe("/healthz", periodSeconds=10),
            "readinessProbe": probe(
                "/healthz/ready" if knows_ready else "/healthz", periodSeconds=2
            ),
            "resources": {"requests": {"cpu": "100m", "memory": "256Mi"}},
            "securityContext": security,
            "volumeMounts": [{**volume, "mountPath": _CERTIFICATE_FOLDER, "readOnly": True}],
        }
        pod = {
            "terminationGracePeriodSeconds": _SHUTDOWN_SECONDS,
            "containers": [container],
            "volumes": [{**volume, "secret": {"secretName": f"{router.name}-certs"}}],
        }
        return {"metadata": {"annotations": shards.marks(router.own_options)}, "spec": pod}

    def check(self, workload: Workload) -> list[str]:
        router, env = workload.router, workload.env
        shards.Shard.of(workload.deployment)
        refuse([*settings.problems(env, workload.image)])
        warnings = [*settings.doubts(env, workload.image)]
        if router.domain and not has(workload.image, Feature.DOMAIN):
            warnings.append(
                "domain: before 4.11 it only names a generated certificate. A Route gets no host "
                "from its subdomain: give it spec.host, or set ROUTER_SUBDOMAIN"
            )
        has_tls = (
            workload.listeners[2].process == CONTROLLER and "ROUTER_METRICS_TLS_CERT_FILE" in env
        )
        if router.stats_port and not has_tls:
            warnings.append(
                "its stats port has no TLS, so a client sends the stats password in clear. That "
                "takes an image from 3.7, and ROUTER_METRICS_TYPE=haproxy"
            )
        return warnings

    def survey(self, workload: Workload, site: Site) -> list[Object]:
        shards.check_omissions(workload, site)
        reencrypt.check_routes(workload, site)
        is_missing = not site.client.serves(ROUTE_API, "Route")
        return [route_crd()] if is_missing or is_managed(site.client.get(ROUTE_CRD)) else []

    def rules(self, workload: Workload) -> list[Object]:
        env = workload.env
        rules = [
            rule("route.openshift.io", "routes", *READ),
            rule("route.openshift.io", "routes/status", "update"),
            rule("", "services", *READ),
            # Old routers get it too, so that their pods and new ones both work during an upgrade.
            rule("discovery.k8s.io", "endpointslices", *READ),
        ]
        if is_true(env, "ROUTER_WATCH_ENDPOINTS") or not has(
            workload.image, Feature.ENDPOINT_SLICES
        ):
            rules.append(rule("", "endpoints", *READ))
        if env.get("NAMESPACE_LABELS"):
            rules.append(rule("", "namespaces", *READ))
        if workload.listeners[2].process == CONTROLLER:
            # It asks about each request for metrics with no password, and answers 500 if it can't.
            rules.append(rule("authentication.k8s.io", "tokenreviews", "create"))
            rules.append(rule("authorization.k8s.io", "subjectaccessreviews", "create"))
        return rules

    def owned_refs(self, name: str, namespace: str) -> list[Ref]:
        return [Ref(ROUTE_API, "Route", f"{name}-canary", namespace)]

    def canary(self, workload: Workload, name: str, host: str, service: str) -> Object:
        header = {"name": name, "namespace": workload.router.namespace}
        return {
            "apiVersion": ROUTE_API,
            "kind": "Route",
            "metadata": {**header, "labels": _canary_labels(workload)},
            "spec": {
                "host": host,
                "path": self.health_path,
                "to": {"kind": "Service", "name": service},
                "port": {"targetPort": "stats"},
            },
        }

    def obstacles(self, workload: Workload, namespace: Object, *, by_url: bool) -> list[Obstacle]:
        env, shard, name = (
            workload.env,
            shards.Shard.of(workload.deployment),
            Ref.of(namespace).name,
        )
        found = []
        if is_true(env, "ROUTER_USE_PROXY_PROTOCOL") and not by_url:
            reason = "this router expects the PROXY protocol"
            found.append(Obstacle(reason, "Set verify_url to its load balancer"))
        present = dig(namespace, "metadata", "labels", default={})
        if not shard.namespaces.matches({"kubernetes.io/metadata.name": name, **present}):
            reason = (
                f"the canary is in the namespace {name}, which namespace_labels does not select"
            )
            found.append(Obstacle(reason, "Label that namespace, or leave verify off"))
        if not shard.routes.matches(_canary_labels(workload)):
            found.append(Obstacle("route_labels cannot select the canary", "Leave verify off"))
        filters: list[str] = [
            n for n in ("PROJECT_LABELS", "ROUTER_ALLOWED_DOMAINS", "ROUTE_FIELDS") if n in env
        ]
        filters += ["ROUTER_OVERRIDE_HOSTNAME"] if is_true(env, "ROUTER_OVERRIDE_HOSTNAME") else []
        return found + [Obstacle(f"{variable} may keep the canary out") for variable in filters]

    def prepare_trial(self, container: Object) -> bool:
        values = {"ROUTER_UPDATE_STATUS": "false"}
        if "ROUTER_LISTEN_ADDR" in environment(container):  # It may name an address of the node.
            values["ROUTER_LISTEN_ADDR"] = f"0.0.0.0:{listeners(container)[2].port}"
        others = [each for each in container.get("env") or () if each["name"] not in values]
        container["env"] = [*({"name": n, "value": v} for n, v in values.items()), *others]
        is_overruled = any("--update-status" in each for each in container.get("args") or ())
        return has(container["image"], Feature.STATUS_SWITCH) and not is_overruled

    def complaint(self, text: str, container: Object) -> Complaint | None:
        return log.complaint(text, container)

    def tolerates(self, weakness: Weakness, image: str) -> bool:
        refusal = Feature.STRONG_KEYS_ONLY if weakness is Weakness.KEY else Feature.OPENSSL_3
        return not has(image, refusal)

    def reloads_certificate(self, image: str) -> bool:
        return has(image, Feature.CERTIFICATE_RELOAD)

    def demands_client_certificate(self, workload: Workload) -> bool:
        return workload.env.get("ROUTER_MUTUAL_TLS_AUTH") == "required"


def _variables(router: Router, openshift: bool) -> dict[str, str]:
    http, https = traffic_ports(router.ports)
    values = {
        "DEFAULT_CERTIFICATE_DIR": _CERTIFICATE_FOLDER,
        reencrypt.VARIABLE: reencrypt.default_ca(openshift),
        "EXTENDED_VALIDATION": labels.as_text(router.own_options.get("extended_validation", True)),
        "ROUTER_SERVICE_NAME": router.name,
        "ROUTER_SERVICE_NAMESPACE": router.namespace,
        "ROUTER_SERVICE_HTTP_PORT": str(http),
        "ROUTER_SERVICE_HTTPS_PORT": str(https),
        "STATS_PORT": str(router.stats_port),
        **shards.variables(router.own_options),
    }
    if router.stats_port:
        values["ROUTER_LISTEN_ADDR"] = f"0.0.0.0:{router.env.get('STATS_PORT', router.stats_port)}"
        values["ROUTER_METRICS_TYPE"] = "haproxy"
    if router.stats_port and has(router.image, Feature.METRICS_TLS):
        values["ROUTER_METRICS_TLS_CERT_FILE"] = f"{_CERTIFICATE_FOLDER}/tls.crt"
        values["ROUTER_METRICS_TLS_KEY_FILE"] = f"{_CERTIFICATE_FOLDER}/tls.key"
    if router.domain and has(router.image, Feature.DOMAIN):
        values["ROUTER_DOMAIN"] = router.domain
    return values


def _canary_labels(workload: Workload) -> dict[str, str]:
    # A shard may well select on the label `router`, so here that label is the shard's.
    return {**labels.satisfying(shards.Shard.of(workload.deployment).routes), **MANAGED_BY}
