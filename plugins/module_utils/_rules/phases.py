# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The order in which objects are applied, so that each finds what it needs. Removal reverses it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import TypeVar

from .objects import CRD, NAMESPACE, Ref

T = TypeVar("T")


class Phase(IntEnum):
    NAMESPACES = 1
    DEFINITIONS = 2
    ACCOUNTS = 3
    CONFIGURATION = 4
    WORKLOADS = 5
    WEBHOOKS = 6
    CUSTOM_RESOURCES = 7


_RBAC = "rbac.authorization.k8s.io"
_BY_KIND = {
    NAMESPACE: Phase.NAMESPACES,
    CRD: Phase.DEFINITIONS,
    # A binding's role, and a token Secret's account, must be there first.
    ("", "ServiceAccount"): Phase.ACCOUNTS,
    (_RBAC, "Role"): Phase.ACCOUNTS,
    (_RBAC, "ClusterRole"): Phase.ACCOUNTS,
    ("", "ResourceQuota"): Phase.ACCOUNTS,
    ("", "LimitRange"): Phase.ACCOUNTS,
    ("storage.k8s.io", "StorageClass"): Phase.ACCOUNTS,
    ("", "Pod"): Phase.WORKLOADS,
    ("", "ReplicationController"): Phase.WORKLOADS,
}
_BY_GROUP = {
    **dict.fromkeys(("apps", "apps.openshift.io", "autoscaling", "batch"), Phase.WORKLOADS),
    **dict.fromkeys(("admissionregistration.k8s.io", "apiregistration.k8s.io"), Phase.WEBHOOKS),
    **dict.fromkeys(
        (
            "",
            _RBAC,
            "coordination.k8s.io",
            "discovery.k8s.io",
            "flowcontrol.apiserver.k8s.io",
            "networking.k8s.io",
            "node.k8s.io",
            "policy",
            "resource.k8s.io",
            "scheduling.k8s.io",
            "security.openshift.io",
            "storage.k8s.io",
        ),
        Phase.CONFIGURATION,
    ),
}


def phase_of(ref: Ref) -> Phase:
    return _BY_KIND.get(ref.group_kind) or _BY_GROUP.get(ref.group_kind[0], Phase.CUSTOM_RESOURCES)


def in_phases(items: Iterable[T], ref: Callable[[T], Ref]) -> list[list[T]]:
    """Group items by phase, earliest first. The items of one phase do not depend on each other."""
    phases: dict[Phase, list[T]] = {}
    for item in items:
        phases.setdefault(phase_of(ref(item)), []).append(item)
    return [phases[phase] for phase in sorted(phases)]
