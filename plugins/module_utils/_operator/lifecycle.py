# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Install, upgrade and remove an operator, without losing what its users have stored."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._apply.changes import Change
from .._apply.installation import Installation, run_alone
from .._apply.locating import locate
from .._apply.manager import Step
from .._manifests.sources import load
from .._module import Task
from .._readiness.verdicts import READY, Readiness
from .._rules.errors import InputError
from .._rules.objects import Manifest, Object, Ref
from .payload import (
    CLUSTER_OPERATOR,
    CREATE_ONLY,
    DELETE,
    home_namespaces,
    is_marked,
    reports_versions,
    stages,
    waited_for_last,
)
from .removal import Removal, check_pruning


def manage(task: Task) -> dict[str, Any]:
    params = task.params
    manifests = load(task).manifests
    namespace = params["namespace"] or _only_namespace(manifests) or task.client.default_namespace

    def work(installation: Installation) -> dict[str, Any]:
        if params["state"] == "present":
            return _install(installation, manifests)
        removal = Removal(installation, manifests)
        removal.delete_objects()
        return removal.finish()

    return run_alone(task, namespace, f"trimtab-operator-{params['name']}", work)


def _only_namespace(manifests: Sequence[Manifest]) -> str:
    candidates = home_namespaces(manifests)
    if len(candidates) > 1:
        named = ", ".join(sorted(candidates))
        raise InputError(f"namespace: say which is the operator's own; the manifests name {named}")
    return next(iter(candidates), "")


def _install(installation: Installation, manifests: Sequence[Manifest]) -> dict[str, Any]:
    client = installation.task.client
    if not manifests:
        raise InputError("src: no manifests were given. To remove the operator, use state: absent")
    retired = installation.existing([m for m in manifests if is_marked(m, DELETE)])
    manifests = [manifest for manifest in manifests if not is_marked(manifest, DELETE)]
    expected = {m.ref.name: m.content for m in manifests if m.ref.group_kind == CLUSTER_OPERATOR}
    manifests = locate(client, manifests, installation.namespace)
    refs = [manifest.ref for manifest in manifests]
    installation.waiter.check_wait_for(refs)
    stage_of = dict(zip(refs, stages(manifests), strict=True))

    steps = _plan(installation, manifests)
    known = {Ref.of(obj).identity for obj in installation.members}
    installation.members += [obj for obj in retired if Ref.of(obj).identity not in known]
    check_pruning(installation, refs)

    def at_expected_versions(obj: Object) -> Readiness:
        ref = Ref.of(obj)
        is_operator = ref.group_kind == CLUSTER_OPERATOR
        return reports_versions(expected[ref.name], obj) if is_operator else READY

    remaining = installation.begin(steps, refs)
    last = waited_for_last(steps, stage_of)
    for stage in sorted(set(stage_of.values())):
        installation.applier.write([step for step in remaining if stage_of[step.ref] == stage])
        due = [ref for ref in refs if stage_of[ref] == stage and ref not in last]
        installation.wait(due, also=at_expected_versions)
    installation.wait(last)
    installation.delete(installation.prunable(refs))
    return installation.finish(refs)


def _plan(installation: Installation, manifests: Sequence[Manifest]) -> list[Step]:
    once = [manifest for manifest in manifests if is_marked(manifest, CREATE_ONLY)]
    present = {Ref.of(obj) for obj in installation.task.client.get_existing(m.ref for m in once)}
    steps = installation.plan([m for m in manifests if m.ref not in present])
    return steps + [
        Step(manifest, Change(manifest.ref, "unchanged"), rehearsed=True)
        for manifest in once
        if manifest.ref in present
    ]
