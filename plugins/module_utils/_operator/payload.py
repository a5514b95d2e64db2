# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Decisions about an operator's manifests: their stages and their CRDs' versions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

from .._apply.contents import contains
from .._apply.manager import Step
from .._manifests.selection import RUN_LEVEL
from .._readiness.verdicts import READY, Readiness
from .._rules.objects import CRD, NAMESPACE, Manifest, Object, Ref, dig

CLUSTER_OPERATOR = ("config.openshift.io", "ClusterOperator")
CREATE_ONLY = "release.openshift.io/create-only"
DELETE = "release.openshift.io/delete"

_DEFAULT_LEVEL = 50  # Where the tool that builds a release puts files that name none.


def is_marked(manifest: Manifest, annotation: str) -> bool:
    return bool(dig(manifest.content, "metadata", "annotations", annotation) == "true")


def stages(manifests: Sequence[Manifest]) -> list[tuple[int, int]]:
    """Return the stage of each manifest. A stage must be ready before a later one is written.

    Stages are the run levels in the files' names. Within a level, a Job holds back the rest of its
    component. Manifests that are not a release payload make one stage.
    """
    if not any(RUN_LEVEL.match(manifest.file) for manifest in manifests):
        return [(0, 0)] * len(manifests)
    jobs: Counter[tuple[int, str]] = Counter()
    found = [(0, 0)] * len(manifests)
    for index, manifest in sorted(enumerate(manifests), key=lambda pair: pair[1].file):
        named = RUN_LEVEL.match(manifest.file)
        component = (int(named[1]), named[2]) if named else (_DEFAULT_LEVEL, "")
        found[index] = (component[0], jobs[component])
        jobs[component] += manifest.ref.group_kind == ("batch", "Job")
    # A namespace or a CRD cannot come later than the first object that needs it.
    for index, outer in enumerate(manifests):
        if outer.ref.group_kind in (NAMESPACE, CRD):
            inner = (found[i] for i, m in enumerate(manifests) if contains(outer.content, m.ref))
            found[index] = min((found[index], *inner))
    return found


def home_namespaces(manifests: Sequence[Manifest]) -> set[str]:
    """Return the namespaces that could be the operator's own: its Deployments', else any."""
    deployments = {m.ref.namespace for m in manifests if m.ref.kind == "Deployment"} - {""}
    return deployments or {m.ref.namespace for m in manifests} - {""}


def waited_for_last(steps: Sequence[Step], stage_of: Mapping[Ref, tuple[int, int]]) -> list[Ref]:
    """Return the ClusterOperators if this is a first install, where they may need later levels.

    That the set has a record proves nothing, since the first install may have been interrupted.
    An upgrade shows in an operator that has run: it reports other versions than it now should, or
    later levels still hold an earlier release's objects.
    """
    operators = [step for step in steps if step.ref.group_kind == CLUSTER_OPERATOR]
    updated = [stage_of[step.ref] for step in steps if step.change.action == "updated"]
    for step in operators:
        live = step.change.previous or {}
        if dig(live, "status", "versions") and (
            not reports_versions(step.manifest.content, live).ready
            or any(stage > stage_of[step.ref] for stage in updated)
        ):
            return []
    return [step.ref for step in operators]


def reports_versions(wanted: Object, live: Object) -> Readiness:
    """Say whether a ClusterOperator reports the versions that its manifest expects."""
    reported = dig(live, "status", "versions", default=())
    for version in dig(wanted, "status", "versions", default=()):
        if version not in reported:
            name, number = dig(version, "name"), dig(version, "version")
            return Readiness(False, f"it does not report {name} at version {number} yet")
    return READY
