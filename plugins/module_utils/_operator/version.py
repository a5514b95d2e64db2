# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The version of an operator whose source states none."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .._rules.objects import Manifest, Object, dig


def version_of(manifests: Sequence[Manifest]) -> str:
    """Return what the workloads agree on, by their label or else by their image's tag."""
    workloads = [m.content for m in manifests if m.ref.group_kind[0] == "apps"]
    for read in (_label, _tag):
        if len(versions := {read(workload) for workload in workloads} - {""}) == 1:
            return versions.pop()
    return ""


def _label(workload: Object) -> str:
    return str(dig(workload, "metadata", "labels", "app.kubernetes.io/version", default=""))


def _tag(workload: Object) -> str:
    containers = dig(workload, "spec", "template", "spec", "containers")
    if not isinstance(containers, list) or not containers:
        return ""
    # The usual scaffold puts a proxy before the operator, which it calls `manager` or the default.
    notes = dig(workload, "spec", "template", "metadata", "annotations")
    names = (dig(notes, "kubectl.kubernetes.io/default-container"), "manager")
    named = [each for name in names for each in containers if name and dig(each, "name") == name]
    others = [each for each in containers if "kube-rbac-proxy" not in str(dig(each, "image"))]
    main = (named or others or containers)[0]
    tagged = re.search(r":([^/:]+)$", str(dig(main, "image")).partition("@")[0])
    return tagged[1] if tagged else ""
