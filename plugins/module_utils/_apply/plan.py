# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Rehearse a set of manifests against the server, so that bad input is refused before any write."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from .._kube.client import Client
from .._kube.parallel import in_parallel
from .._rules.errors import ApiError, refuse
from .._rules.objects import CRD, NAMESPACE, Manifest, Object, dig
from .._rules.phases import Phase, phase_of
from .._task.changes import describe
from .definitions import dropped_fields, dropped_versions
from .fields import as_applied
from .locating import defined
from .manager import FieldManager, Step
from .parts import sets_only_metadata, without_loss
from .refusals import (
    allocations,
    conflicts_in,
    explain,
    is_immutable,
    lacks,
    obstacle,
    webhook_is_down,
)
from .repeats import repeat_problems
from .schema import schema_problems


class Rehearsal:
    """Dry runs of located manifests.

    `replaceable` are the kinds that may be deleted and made anew, or None if the task has no such
    option. `leaving` are the objects that will be pruned once these are written.
    """

    def __init__(
        self,
        manager: FieldManager,
        manifests: Sequence[Manifest],
        replaceable: Collection[str] | None,
        leaving: Sequence[Object],
    ) -> None:
        self._manager, self._client = manager, manager.client
        self._manifests, self._replaceable, self._leaving = manifests, replaceable, leaving
        unserved = {kind for kind in defined(manifests) if not self._client.serves(*kind)}
        self._live = self._client.get_many(m.ref for m in manifests if _kind(m) not in unserved)
        self._new_namespaces = {
            ref.name for ref, obj in self._live.items() if ref.group_kind == NAMESPACE and not obj
        }

    def steps(self) -> list[Step]:
        """Raise every refusal that no earlier write could cure."""
        self._check_before_asking()
        self._manager.autoscalers.expect(manifest.content for manifest in self._manifests)
        attempts = in_parallel(self._attempt, self._manifests)
        outcomes = list(zip(self._manifests, attempts, strict=True))
        pending = [
            m for m, o in outcomes if not isinstance(o, Step) or o.change.action != "unchanged"
        ]
        redefined = defined(pending)
        steps, problems, conflicts = [], [], []
        for manifest, outcome in outcomes:
            awaits_crd = _kind(manifest) in redefined
            if isinstance(outcome, Step):
                is_settled = not awaits_crd or outcome.change.action == "replaced"
                steps.append(replace(outcome, rehearsed=is_settled))
            elif outcome is None or self._may_pass_later(manifest, outcome, pending, awaits_crd):
                steps.append(self._guess(manifest))
            else:
                problems.append(explain(manifest, outcome) + self._remedy(manifest, outcome))
                conflicts += conflicts_in(manifest.ref, outcome)
        if not problems:  # So the server has accepted the schemas.
            problems = self._definition_problems(pending)
        refuse(problems, **({"conflicts": conflicts} if conflicts else {}))
        return steps

    def _check_before_asking(self) -> None:
        problems = []
        for manifest in self._manifests:
            problems += [f"{manifest}: {each}" for each in repeat_problems(manifest.content)]
            live = self._live.get(manifest.ref)
            if live and manifest.ref.group_kind == CRD and "spec" in manifest.content:
                problems += dropped_versions(manifest, live)
            if dig(live, "metadata", "deletionTimestamp"):
                warning = f"{manifest.ref} is being deleted. Apply it again once it is gone."
                self._client.warnings[warning] = None
        refuse(problems)

    def _attempt(self, manifest: Manifest) -> Step | ApiError | None:
        if manifest.ref not in self._live:
            return None
        if manifest.ref.namespace in self._new_namespaces:
            return _validate_elsewhere(self._client, manifest)
        live, allowed = self._live[manifest.ref], self._replaceable or ()
        try:
            return self._manager.rehearse(manifest, live)
        except ApiError as error:
            if live and _needs_replacing(manifest, error) and manifest.ref.kind in allowed:
                return self._replacement(manifest, live)
            return error

    def _replacement(self, manifest: Manifest, live: Object) -> Step | ApiError:
        """Make sure that the new object is valid before the old one goes."""
        try:
            self._client.create(manifest.content, dryRun="All", fieldValidation="Strict")
        except ApiError as error:
            # The old object still has the name, its ports and its share of a quota.
            if not re.search("already (exists|allocated)|exceeded quota", str(error)):
                return error
        change = self._guess(manifest).change
        return Step(manifest, replace(change, action="replaced"), rehearsed=True)

    def _may_pass_later(
        self, manifest: Manifest, error: ApiError, pending: Sequence[Manifest], awaits_crd: bool
    ) -> bool:
        if (awaits_crd and error.status != 409) or webhook_is_down(error):
            return True
        phase = phase_of(manifest.ref)
        earlier = [each for each in pending if phase_of(each.ref) < phase]
        changing = [live for each in earlier if (live := self._live.get(each.ref))]
        if phase is Phase.CONFIGURATION:  # One Service may give up the port that another takes.
            changing += [live for each in pending if (live := self._giving_up_ports(each))]
        return any(lacks(error, each.ref) for each in earlier) or bool(
            obstacle(error, manifest.ref, changing)
        )

    def _giving_up_ports(self, manifest: Manifest) -> Object | None:
        live = self._live.get(manifest.ref)
        if not live or manifest.ref.kind != "Service":
            return None
        kept = allocations(manifest.content)
        ports = [p for p in live["spec"].get("ports", ()) if str(p.get("nodePort")) not in kept]
        return {**live, "spec": {"ports": ports}}

    def _remedy(self, manifest: Manifest, error: ApiError) -> str:
        if old := obstacle(error, manifest.ref, self._leaving):
            return (
                f". {old} stands in the way. It has left the set, but pruning comes last, so "
                f"delete it first: with state: absent, or by a run that has neither of the two"
            )
        kind, allowed = manifest.ref.kind, self._replaceable
        if _needs_replacing(manifest, error) and allowed is not None and kind not in allowed:
            return f". To have it deleted and made anew, set allow_replacing: [{kind}]"
        return ""

    def _guess(self, manifest: Manifest) -> Step:
        live = self._live.get(manifest.ref)
        content, manager = manifest.content, self._manager.name
        if live:
            content, manager = without_loss(content, live, manager)
        change = describe(live, as_applied(live, content, manager), content, manager)
        return Step(manifest, change, rehearsed=False)

    def _definition_problems(self, pending: Sequence[Manifest]) -> list[str]:
        redefined = defined(pending)
        problems = [
            f"{manifest}: {problem}"
            for manifest in self._manifests
            if (crd := redefined.get(_kind(manifest)))
            for problem in schema_problems(manifest.content, crd)
        ]
        for each in pending:
            live = self._live.get(each.ref)
            if live and each.ref.group_kind == CRD and dig(each.content, "spec", "versions"):
                manager = self._manager.name
                problems += dropped_fields(self._client, each, live, self._manifests, manager)
        return problems


def _kind(manifest: Manifest) -> tuple[str, str]:
    return manifest.ref.api_version, manifest.ref.kind


def _needs_replacing(manifest: Manifest, error: ApiError) -> bool:
    return is_immutable(error) and not sets_only_metadata(manifest.content)


def _validate_elsewhere(client: Client, manifest: Manifest) -> ApiError | None:
    """Have the server check an object whose namespace does not exist yet, by a dry run in another.

    Only a verdict on the object's own fields counts: rights and policies differ by namespace.
    """
    content = manifest.content
    stand_in = {**content, "metadata": {**content["metadata"], "namespace": "default"}}
    try:
        client.create(stand_in, dryRun="All", fieldValidation="Strict")
    except ApiError as error:
        if error.status in (400, 422) and not re.search("webhook|AdmissionPolicy", str(error)):
            return error
    return None
