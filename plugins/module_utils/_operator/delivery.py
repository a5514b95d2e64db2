# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Write one release into the cluster, stage by stage and between its hooks.

An install, an upgrade and a rollback all go this way. Making a `Delivery` writes nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from .._apply.applyset import set_of
from .._apply.installation import Installation
from .._apply.locating import locate
from .._apply.manager import Step
from .._manifests.chart.output import precedes_hooks
from .._manifests.release import Release
from .._readiness.state import READY, Readiness
from .._rules.errors import ApiError
from .._rules.objects import Manifest, Object, Ref
from .._task.changes import Change
from .hooks import Hooks
from .payload import (
    CLUSTER_OPERATOR,
    CREATE_ONLY,
    DELETE,
    is_marked,
    reports_versions,
    stages,
    waited_for_last,
)


class Delivery:
    def __init__(
        self, installation: Installation, release: Release, leaving: Sequence[Manifest] = ()
    ) -> None:
        """The objects of `leaving` are not changed if they exist."""
        self._leaving = {
            m.ref for m in locate(installation.task.client, leaving, installation.namespace)
        }
        self._installation, self._release = installation, release
        self._client = installation.task.client
        retired = [manifest for manifest in release.manifests if is_marked(manifest, DELETE)]
        installation.count_in(installation.existing(retired))
        wanted = [manifest for manifest in release.manifests if not is_marked(manifest, DELETE)]
        # With their status, which `locate` drops.
        self._operators = {m.ref.name: m for m in wanted if m.ref.group_kind == CLUSTER_OPERATOR}
        located = locate(self._client, wanted, installation.namespace)
        self._manifests = self._as_helm_would(located) if release.rendering else located
        self.refs = [manifest.ref for manifest in self._manifests]
        self.steps = self._plan()
        self._remaining: list[Step] = []

    def hooks_for(self, action: str | None) -> Hooks:
        """Return the hooks of an action, rehearsed. With no action there are none."""
        due = self._release.hooks if action else []
        hooks = Hooks(self._installation, due, action or "", self._manifests)
        hooks.rehearse(self.steps)
        return hooks

    def begin(self) -> None:
        self._remaining = self._installation.begin(self.steps, self.refs)

    def make_way(self, dismiss: Callable[[], None], after: Callable[[Ref], bool]) -> None:
        """Write the objects that `after` picks, dismiss another installer, and plan afresh."""
        task = self._installation.task
        if task.check_mode:
            dismiss()
            return
        self._installation.applier.write([step for step in self._remaining if after(step.ref)])
        dismiss()
        written = {change.ref for change in task.changes}
        self._remaining = [
            step
            for step in self._plan()
            if step.change.action != "unchanged" or step.ref not in written
        ]

    def carry_out(
        self, hooks: Hooks, after_writing: Callable[[list[Ref]], None] | None = None
    ) -> None:
        if hooks.before and not self._installation.task.check_mode:
            new = (step for step in self._remaining if step.change.action == "created")
            early = [step for step in new if precedes_hooks(step.manifest)]
            self._installation.applier.write(early)
            hooks.run_before()
            # A hook may have changed or deleted what the first plan found in order.
            left = {step.ref for step in self._remaining} - {step.ref for step in early}
            self._remaining = [step for step in self._plan() if step.ref in left]
        else:
            hooks.run_before()
        self._write_stages(after_writing)
        hooks.run_after()

    def _write_stages(self, after_writing: Callable[[list[Ref]], None] | None) -> None:
        installation = self._installation
        stage_of = dict(zip(self.refs, stages(self._manifests), strict=True))
        last = waited_for_last(self.steps, stage_of)
        for stage in sorted(set(stage_of.values())):
            installation.applier.write([s for s in self._remaining if stage_of[s.ref] == stage])
            due = [ref for ref in self.refs if stage_of[ref] == stage and ref not in last]
            if after_writing:
                after_writing(due)
            installation.wait(due, also=self._at_expected_versions)
        installation.wait(last)

    def _at_expected_versions(self, obj: Object) -> Readiness:
        ref = Ref.of(obj)
        is_operator = ref.group_kind == CLUSTER_OPERATOR
        return reports_versions(self._operators[ref.name].content, obj) if is_operator else READY

    def _plan(self) -> list[Step]:
        once = [m for m in self._manifests if is_marked(m, CREATE_ONLY) or m.ref in self._leaving]
        present = {Ref.of(obj) for obj in self._client.get_existing(m.ref for m in once)}
        steps = self._installation.plan([m for m in self._manifests if m.ref not in present])
        return steps + [
            Step(manifest, Change(manifest.ref, "unchanged"), rehearsed=True)
            for manifest in once
            if manifest.ref in present
        ]

    def _as_helm_would(self, manifests: Sequence[Manifest]) -> list[Manifest]:
        """Leave the CRDs of `crds/` to another set that has them, and make a missing namespace."""
        own = self._installation.apply_set
        ours = ("", own.id if own else "")
        crds = self._client.get_many(m.ref for m in manifests if precedes_hooks(m))
        kept = [manifest for manifest in manifests if set_of(crds.get(manifest.ref)) in ours]
        metadata = {"name": self._installation.namespace}
        home = Manifest({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        try:
            live = self._client.get(home.ref)
        except ApiError as error:
            if error.status != 403:
                raise
            return kept
        is_needed = not live or set_of(live) == ours[1]
        return [home, *kept] if is_needed and home.ref not in {m.ref for m in kept} else kept
