# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Where each built-in workload keeps the spec of its pods."""

from __future__ import annotations

from typing import Any

from .objects import Object, Ref, dig

_TEMPLATE = ("spec", "template", "spec")
POD_SPECS: dict[tuple[str, str], tuple[str, ...]] = {
    **{("apps", k): _TEMPLATE for k in ("Deployment", "DaemonSet", "StatefulSet", "ReplicaSet")},
    ("apps.openshift.io", "DeploymentConfig"): _TEMPLATE,
    ("batch", "Job"): _TEMPLATE,
    ("batch", "CronJob"): ("spec", "jobTemplate", *_TEMPLATE),
    ("", "ReplicationController"): _TEMPLATE,
    ("", "Pod"): ("spec",),
}


def pod_spec(obj: Object) -> Any:
    """Return None for what is no workload."""
    keys = POD_SPECS.get(Ref.of(obj).group_kind)
    return dig(obj, *keys) if keys else None
