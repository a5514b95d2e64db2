# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The objects around the Deployment: namespace, account, rights, Services and budget."""

from __future__ import annotations

from collections.abc import Sequence

from .._rules.objects import Object, Ref, dig
from .model import MANAGED_BY, Program, Router, Workload

_RBAC = "rbac.authorization.k8s.io"
POD_SECURITY = "pod-security.kubernetes.io/enforce"
LEVELS = ("restricted", "baseline", "privileged")  # Each allows more than the one before.
READ = ("list", "watch")


def owned_refs(program: Program, name: str, namespace: str) -> list[Ref]:
    """Return every object that can belong to one router alone, its Deployment first."""
    return [
        Ref("apps/v1", "Deployment", name, namespace),
        Ref("policy/v1", "PodDisruptionBudget", name, namespace),
        Ref("v1", "Service", name, namespace),
        Ref("v1", "Service", f"{name}-stats", namespace),
        Ref("v1", "Secret", f"{name}-certs", namespace),
        Ref("v1", "Secret", f"{name}-stats", namespace),
        *program.owned_refs(name, namespace),
        *rights_refs(role_name(name, namespace)),
    ]


def security_level(workload: Workload) -> str:
    """Return the Pod Security level that the router's container needs."""
    if workload.claims:
        return "privileged"
    escalates = dig(workload.container, "securityContext", "allowPrivilegeEscalation", default=True)
    return "baseline" if escalates else "restricted"


def namespace_for(workload: Workload, planned: Sequence[Workload]) -> Object:
    """Its level must also fit the routers of the list that are yet to join this one."""
    name = workload.router.namespace
    tenants = [workload, *(each for each in planned if each.router.namespace == name)]
    level = max(map(security_level, tenants), key=LEVELS.index)
    header = {"name": name, "labels": {**MANAGED_BY, POD_SECURITY: level}}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": header}


def account(router: Router) -> Object:
    """Routers may share it, so nothing in it names one."""
    header = {"name": router.service_account, "namespace": router.namespace, "labels": MANAGED_BY}
    return {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": header}


def rule(group: str, resource: str, *verbs: str) -> Object:
    return {"apiGroups": [group], "resources": [resource], "verbs": list(verbs)}


def rules(workload: Workload) -> list[Object]:
    needed = workload.router.program.rules(workload)
    if workload.openshift:
        constraint = "hostnetwork" if workload.claims else "restricted"
        use = rule("security.openshift.io", "securitycontextconstraints", "use")
        needed.append(use | {"resourceNames": [constraint]})
    return needed


def rights(workload: Workload) -> list[Object]:
    router, account = workload.router, workload.pod.get("serviceAccountName", "")
    return grant(router, role_name(router.name, router.namespace), rules(workload), account)


def grant(router: Router, name: str, granted: list[Object], account: str) -> list[Object]:
    """Return a ClusterRole and its binding."""
    header = {"name": name, "labels": router.metadata()["labels"]}
    common = {"apiVersion": f"{_RBAC}/v1", "metadata": header}
    binding = {
        "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": router.namespace}],
    }
    return [
        {**common, "kind": "ClusterRole", "rules": granted},
        {**common, "kind": "ClusterRoleBinding", **binding},
    ]


def role_name(name: str, namespace: str) -> str:
    return f"trimtab:router:{namespace}:{name}"


def rights_refs(role: str) -> list[Ref]:
    return [Ref(f"{_RBAC}/v1", kind, role) for kind in ("ClusterRole", "ClusterRoleBinding")]


def services(workload: Workload) -> list[Object]:
    """A Service that is reachable from outside leaves the stats port to one that is not."""
    router = workload.router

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
            "metadata": router.metadata(suffix),
            "spec": {"type": type_, "selector": _selector(workload), "ports": ports},
        }

    if router.service_type == "ClusterIP":
        return [service("", "ClusterIP", list(workload.ports))]
    public = [name for name in workload.ports if name != "stats"]
    return [service("", router.service_type, public), service("-stats", "ClusterIP", ["stats"])]


def disruption_budget(workload: Workload) -> Object:
    """Let one pod go at a time. A minimum would block the drain of a lone replica's node."""
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": workload.router.metadata(),
        "spec": {
            "selector": {"matchLabels": _selector(workload)},
            "maxUnavailable": 1,
            "unhealthyPodEvictionPolicy": "AlwaysAllow",
        },
    }


def canary_host(name: str, namespace: str) -> str:
    return f"{name}.{namespace}.canary.invalid"


def canary(workload: Workload) -> Object:
    """It leads to the router's own health check, which proves routing without another image."""
    router = workload.router
    host = canary_host(router.name, router.namespace)
    return router.program.canary(workload, f"{router.name}-canary", host, router.stats_service)


def _selector(workload: Workload) -> Object:
    return dict(workload.deployment["spec"]["selector"]["matchLabels"])
