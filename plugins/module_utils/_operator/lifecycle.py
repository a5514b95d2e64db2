# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Install, upgrade and remove an operator, without losing what its users have stored."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._apply.applyset import ApplySet
from .._apply.changes import Change
from .._apply.installation import Installation, contains
from .._apply.plan import Step, locate
from .._manifests.sources import load
from .._module import Task
from .._readiness.verdicts import READY, Readiness
from .._rules.errors import InputError, refuse
from .._rules.objects import CRD, NAMESPACE, Manifest, Object, Ref, dig
from .._rules.phases import Phase, phase_of
from .payload import (
    CLUSTER_OPERATOR,
    CREATE_ONLY,
    DELETE,
    dropped_versions,
    home_namespaces,
    is_marked,
    reports_versions,
    stages,
    waited_for_last,
)

_NAMES_SHOWN = 5


def manage(task: Task) -> dict[str, Any]:
    params, client = task.params, task.client
    manifests = load(task).manifests
    namespace = params["namespace"] or _only_namespace(manifests)
    record = ApplySet(client, f"trimtab-operator-{params['name']}", namespace)
    installation = Installation(task, namespace, record)
    if params["state"] == "absent":
        return _remove(installation, manifests)
    return _install(installation, manifests)


def _only_namespace(manifests: Sequence[Manifest]) -> str:
    candidates = home_namespaces(manifests)
    if len(candidates) != 1:
        named = ", ".join(sorted(candidates)) or "none"
        raise InputError(f"namespace: say which is the operator's own; the manifests name {named}")
    return candidates.pop()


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

    crds = [manifest for manifest in manifests if manifest.ref.group_kind == CRD]
    live = client.get_many(crd.ref for crd in crds)
    refuse([problem for crd in crds for problem in dropped_versions(crd, live[crd.ref])])
    steps = _plan(installation, manifests)
    known = {Ref.of(obj).identity for obj in installation.members}
    installation.members += [obj for obj in retired if Ref.of(obj).identity not in known]
    obsolete = installation.prunable(refs)
    # A namespace takes the instances of every CRD with it, those that stay included.
    drops_namespace = any(Ref.of(obj).group_kind == NAMESPACE for obj in obsolete)
    definitions = [*obsolete, *filter(None, live.values())] if drops_namespace else obsolete
    doomed = _users_resources(installation, definitions, installation.members)
    if not installation.task.params["delete_custom_resources"]:
        _protect(doomed, obsolete)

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
    installation.delete(obsolete)
    return installation.finish(refs, steps)


def _plan(installation: Installation, manifests: Sequence[Manifest]) -> list[Step]:
    once = [manifest for manifest in manifests if is_marked(manifest, CREATE_ONLY)]
    present = {Ref.of(obj) for obj in installation.task.client.get_existing(m.ref for m in once)}
    steps = installation.plan([m for m in manifests if m.ref not in present])
    return steps + [
        Step(manifest, Change(manifest.ref, "unchanged"), rehearsed=True)
        for manifest in once
        if manifest.ref in present
    ]


def _remove(installation: Installation, manifests: Sequence[Manifest]) -> dict[str, Any]:
    task, applier = installation.task, installation.applier
    named = installation.existing(manifests)
    own = [*named, *installation.strays([Ref.of(obj) for obj in named])]
    going = installation.deletable(own)
    users = _users_resources(installation, own, own)
    leaving = [obj for obj in users if dig(obj, "metadata", "deletionTimestamp")]
    staying = [obj for obj in users if not dig(obj, "metadata", "deletionTimestamp")]
    if task.params["delete_custom_resources"]:
        leaving, staying = users, []
    _protect(staying, going)

    # Whatever `wait` says: with the operator gone, nobody would clear these finalizers.
    custom = [obj for obj in going if phase_of(Ref.of(obj)) is Phase.CUSTOM_RESOURCES]
    applier.delete(map(Ref.of, (*leaving, *custom)))
    installation.waiter.until_gone([*leaving, *custom])
    installation.delete([obj for obj in going if obj not in custom])

    if held := [obj for obj in staying if dig(obj, "metadata", "finalizers")]:
        task.warn(f"Without the operator, nobody will clear the finalizers of {_names(held)}.")
    result = installation.finish(())
    return {**result, "kept": result["kept"] + [Ref.of(obj).as_result() for obj in staying]}


def _users_resources(
    installation: Installation, objects: Sequence[Object], own: Sequence[Object]
) -> list[Object]:
    """Return the instances of the CRDs among `objects` that are not the operator's `own`."""
    client, uids = installation.task.client, {obj["metadata"]["uid"] for obj in own}
    found: list[Object] = []
    for crd in (obj for obj in objects if Ref.of(obj).group_kind == CRD):
        if resource := client.find(crd["spec"]["group"], crd["spec"]["names"]["kind"]):
            found += client.list(resource.api_version, resource.kind)
    return [obj for obj in found if obj["metadata"]["uid"] not in uids]


def _protect(resources: Sequence[Object], going: Sequence[Object]) -> None:
    refuse(
        [
            f"Deleting {Ref.of(outer)} would delete {_names(inside)}. Set delete_custom_resources "
            f"to allow that, or take {outer['kind']} out of allow_deleting"
            for outer in going
            if (inside := [obj for obj in resources if contains(outer, Ref.of(obj))])
        ]
    )


def _names(objects: Sequence[Object]) -> str:
    names = ", ".join(str(Ref.of(obj)) for obj in objects[:_NAMES_SHOWN])
    more = len(objects) - _NAMES_SHOWN
    return f"{names} and {more} more" if more > 0 else names
