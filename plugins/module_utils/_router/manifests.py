# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The objects around the Deployment: account, rights, Services, disruption budget and canary."""

from __future__ import annotations

from .._rules.objects import Object, Ref
from . import labels
from .options import Router
from .ports import CONTROLLER, claims, older_than
from .route_crd import ROUTE_API
from .workload import MANAGED_BY, Workload, metadata

_RBAC = "rbac.authorization.k8s.io"
_ENDPOINT_SLICES_SINCE = (4, 6)
CANARY_PATH = "/healthz"


def owned_refs(name: str, namespace: str) -> list[Ref]:
    """Return every object that can belong to one router alone."""
    role = _role_name(name, namespace)
    return [
        Ref("apps/v1", "Deployment", name, namespace),
        Ref("policy/v1", "PodDisruptionBudget", name, namespace),
        Ref("v1", "Service", name, namespace),
        Ref("v1", "Service", f"{name}-stats", namespace),
        Ref("v1", "Secret", f"{name}-certs", namespace),
        Ref("v1", "Secret", f"{name}-stats", namespace),
        Ref(ROUTE_API, "Route", f"{name}-canary", namespace),
        Ref(f"{_RBAC}/v1", "ClusterRole", role),
        Ref(f"{_RBAC}/v1", "ClusterRoleBinding", role),
    ]


def namespace_for(router: Router, workload: Workload) -> Object:
    level = "privileged" if claims(workload.pod) else "baseline"
    marks = {**MANAGED_BY, "pod-security.kubernetes.io/enforce": level}
    header = {"name": router.namespace, "labels": marks}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": header}


def account(router: Router) -> Object:
    """Routers may share it, so nothing in it names one."""
    header = {"name": router.service_account, "namespace": router.namespace, "labels": MANAGED_BY}
    return {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": header}


def rights(router: Router, workload: Workload, openshift: bool) -> list[Object]:
    def rule(group: str, resource: str, *verbs: str) -> Object:
        return {"apiGroups": [group], "resources": [resource], "verbs": list(verbs)}

    env, read = workload.env, ("list", "watch")
    rules = [
        rule("route.openshift.io", "routes", *read),
        rule("route.openshift.io", "routes/status", "update"),
        rule("", "services", *read),
        # Old routers get it too, so that their pods and new ones both work during an upgrade.
        rule("discovery.k8s.io", "endpointslices", *read),
    ]
    old = older_than(workload.image, _ENDPOINT_SLICES_SINCE)
    if old or env.get("ROUTER_WATCH_ENDPOINTS", "").lower() == "true":
        rules.append(rule("", "endpoints", *read))
    if env.get("NAMESPACE_LABELS"):
        rules.append(rule("", "namespaces", *read))
    if workload.listeners[2].process == CONTROLLER:
        # It asks about every request for metrics that has no password, and answers 500 if it can't.
        rules.append(rule("authentication.k8s.io", "tokenreviews", "create"))
        rules.append(rule("authorization.k8s.io", "subjectaccessreviews", "create"))
    if openshift:
        constraint = "hostnetwork" if claims(workload.pod) else "restricted"
        use = rule("security.openshift.io", "securitycontextconstraints", "use")
        rules.append(use | {"resourceNames": [constraint]})
    name = _role_name(router.name, router.namespace)
    common = {
        "apiVersion": f"{_RBAC}/v1",
        "metadata": {"name": name, "labels": metadata(router)["labels"]},
    }
    subject = {"name": workload.pod.get("serviceAccountName"), "namespace": router.namespace}
    binding = {
        "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "ServiceAccount", **subject}],
    }
    return [
        {**common, "kind": "ClusterRole", "rules": rules},
        {**common, "kind": "ClusterRoleBinding", **binding},
    ]


def services(router: Router, workload: Workload) -> list[Object]:
    """A Service that is reachable from outside leaves the stats port to one that is not."""

    def service(suffix: str, type_: str, names: list[str]) -> Object:
        ports = [
            {
                "name": name,
                "port": port.host or port.container,
                "targetPort": port.container,
                "protocol": port.protocol,
            }
            for name, port in workload.ports.items()
            if name in names
        ]
        return {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": metadata(router, suffix),
            "spec": {"type": type_, "selector": _selector(workload), "ports": ports},
        }

    if router.service_type == "ClusterIP":
        return [service("", "ClusterIP", list(workload.ports))]
    public = [name for name in workload.ports if name != "stats"]
    return [service("", router.service_type, public), service("-stats", "ClusterIP", ["stats"])]


def disruption_budget(router: Router, workload: Workload) -> Object:
    """Let one pod go at a time. A minimum would block the drain of a lone replica's node."""
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": metadata(router),
        "spec": {
            "selector": {"matchLabels": _selector(workload)},
            "maxUnavailable": 1,
            "unhealthyPodEvictionPolicy": "AlwaysAllow",
        },
    }


def canary(router: Router, workload: Workload) -> Object:
    """A Route to the router's own health check, which proves routing without another image."""
    header = metadata(router, "-canary")
    shard = labels.parse(workload.env.get("ROUTE_LABELS", ""), "route_labels")
    # A shard may well select on the label `router`, so here that label is the shard's.
    header["labels"] = {**labels.satisfying(shard), **MANAGED_BY}
    service = router.name if router.service_type == "ClusterIP" else f"{router.name}-stats"
    return {
        "apiVersion": ROUTE_API,
        "kind": "Route",
        "metadata": header,
        "spec": {
            "host": f"{router.name}.{router.namespace}.canary.invalid",
            "path": CANARY_PATH,
            "to": {"kind": "Service", "name": service},
            "port": {"targetPort": "stats"},
        },
    }


def _role_name(name: str, namespace: str) -> str:
    return f"trimtab:router:{namespace}:{name}"


def _selector(workload: Workload) -> Object:
    return dict(workload.deployment["spec"]["selector"]["matchLabels"])
