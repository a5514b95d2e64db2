# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Take an operator out, or what its new version lacks, without taking its users' resources."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

from .._apply.contents import contains, defined_kind, uid_of
from .._apply.installation import Installation
from .._rules.errors import refuse
from .._rules.objects import CRD, NAMESPACE, Manifest, Object, Ref, dig, some_of
from .._rules.phases import Phase, phase_of


def check_pruning(installation: Installation, refs: Collection[Ref]) -> None:
    """Refuse an upgrade to `refs` if what it prunes holds users' resources."""
    params = installation.task.params
    if params["delete_custom_resources"] or not params["allow_deleting"]:
        return
    obsolete = installation.applier.rule.divide(installation.strays(refs), staying=refs)[0]
    # A namespace takes the instances of every CRD with it, those that stay included.
    drops_namespace = any(Ref.of(obj).group_kind == NAMESPACE for obj in obsolete)
    definitions = installation.members if drops_namespace else obsolete
    _protect(_users_resources(installation, definitions, installation.members), obsolete)


class Removal:
    """Making one deletes nothing, and raises what stands against the removal."""

    def __init__(self, installation: Installation, manifests: Sequence[Manifest]) -> None:
        self._installation, applier = installation, installation.applier
        named = installation.existing(manifests)
        own = [*named, *installation.strays([Ref.of(obj) for obj in named])]
        users = _users_resources(installation, own, own)
        takes_all = installation.task.params["delete_custom_resources"]
        leaving = {
            uid_of(o): o for o in users if takes_all or dig(o, "metadata", "deletionTimestamp")
        }
        self._staying = [obj for obj in users if uid_of(obj) not in leaving]
        self._going = applier.deletable([*leaving.values(), *own])
        _protect(self._staying, self._going)
        # Once the operator is gone, nobody would clear their finalizers.
        refuse(
            [
                f"Cannot delete {k}"
                for obj in leaving.values()
                if (k := applier.kept.get(Ref.of(obj)))
            ]
        )
        self._own_kept = [obj for obj in own if Ref.of(obj) in applier.kept]

    def delete_objects(self) -> None:
        """Delete all but Namespaces: custom resources first, while the operator still runs."""
        custom = self._of_phases(Phase.CUSTOM_RESOURCES)
        self._installation.applier.delete(map(Ref.of, custom), wait=True)  # Whatever `wait` says.
        rest = set(Phase) - {Phase.NAMESPACES, Phase.CUSTOM_RESOURCES}
        self._installation.delete(self._of_phases(*rest))

    def finish(self) -> dict[str, Any]:
        """Delete Namespaces and the record, and return the task's result."""
        self._installation.delete(self._of_phases(Phase.NAMESPACES))
        custom = [obj for obj in self._own_kept if phase_of(Ref.of(obj)) is Phase.CUSTOM_RESOURCES]
        held = [Ref.of(o) for o in (*custom, *self._staying) if dig(o, "metadata", "finalizers")]
        if held:
            self._installation.task.warn(
                f"Without the operator, nobody will clear the finalizers of {some_of(held)}."
            )
        result = self._installation.finish(())
        reason = "a user made it. To have it deleted, set delete_custom_resources"
        theirs = [{**Ref.of(obj).as_result(), "reason": reason} for obj in self._staying]
        return {**result, "kept": result["kept"] + theirs}

    def _of_phases(self, *phases: Phase) -> list[Object]:
        return [obj for obj in self._going if phase_of(Ref.of(obj)) in phases]


def _users_resources(
    installation: Installation, objects: Sequence[Object], own: Sequence[Object]
) -> list[Object]:
    """Return the instances of the CRDs among `objects` that are not the operator's `own`."""
    client, uids = installation.task.client, set(map(uid_of, own))
    found: list[Object] = []
    for crd in (obj for obj in objects if Ref.of(obj).group_kind == CRD):
        if resource := client.find(*defined_kind(crd)):
            found += client.list(resource.api_version, resource.kind, metadata_only=True)
    return [obj for obj in found if uid_of(obj) not in uids]


def _protect(resources: Sequence[Object], going: Sequence[Object]) -> None:
    refs = [Ref.of(obj) for obj in resources]
    refuse(
        [
            f"Deleting {Ref.of(outer)} would delete {some_of(inside)}. Set delete_custom_resources "
            f"to allow that, or take {outer['kind']} out of allow_deleting"
            for outer in going
            if Ref.of(outer).group_kind in (CRD, NAMESPACE)
            and (inside := [ref for ref in refs if contains(outer, ref)])
        ]
    )
