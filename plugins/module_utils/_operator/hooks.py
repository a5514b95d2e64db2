# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Run a chart's hooks as Helm does: one at a time, by weight, each at its moment and no other.

Hooks are not members of the set. They go when their own delete policy says so.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from .._apply.applyset import set_of
from .._apply.contents import uid_of
from .._apply.installation import Installation
from .._apply.locating import locate
from .._apply.manager import Step
from .._manifests.chart.output import HOOK, events_of, listed
from .._readiness.state import READY, Readiness, waiting
from .._rules.errors import Error, RolloutError, refuse
from .._rules.objects import Manifest, Object, Ref, dig
from .._rules.phases import Phase, phase_of
from .._task.changes import Change

_JOB, _POD = ("batch", "Job"), ("", "Pod")
_POLICY, _WEIGHT = "helm.sh/hook-delete-policy", "helm.sh/hook-weight"


class Hooks:
    """The hooks before and after one action: install, upgrade, rollback or delete."""

    def __init__(
        self,
        installation: Installation,
        hooks: Sequence[Manifest],
        action: str,
        beside: Sequence[Manifest] = (),
    ) -> None:
        """`beside` are the release's ordinary objects, located."""
        self._installation, self._task = installation, installation.task
        self._applier, self._action = installation.applier, action
        self._ordinary = {manifest.ref.identity for manifest in beside}
        wanted = hooks if self._task.params["run_hooks"] else ()
        self.before, self.after = (
            self._in_order([hook for hook in wanted if event in events_of(hook)], beside)
            for event in (f"pre-{action}", f"post-{action}")
        )

    @property
    def refs(self) -> list[Ref]:
        return [hook.ref for hook in (*self.before, *self.after)]

    def rehearse(self, steps: Sequence[Step] = ()) -> None:
        """Refuse, before any write, a hook that is invalid or would replace a stranger's object."""
        hooks = {hook.ref: hook for hook in (*self.before, *self.after)}
        live = {Ref.of(obj): obj for obj in self._task.client.get_existing(hooks)}
        own = set(map(uid_of, self._installation.members))
        refuse(
            [
                f"{hooks[ref]}: this hook would replace an object that is no hook and is not ours"
                for ref, obj in live.items()
                if ref.identity not in self._ordinary
                and uid_of(obj) not in own
                and not dig(obj, "metadata", "annotations", HOOK)
            ]
        )
        new = [
            h for h in hooks.values() if h.ref not in live and h.ref.identity not in self._ordinary
        ]
        coming = [step.manifest for step in steps if step.change.action != "unchanged"]
        if new:
            needed = [manifest for manifest in coming if phase_of(manifest.ref) < Phase.WORKLOADS]
            self._applier.plan([*needed, *new])

    def run_before(self) -> None:
        self._run(self.before, f"pre-{self._action}")

    def run_after(self) -> None:
        self._run(self.after, f"post-{self._action}")

    def _in_order(self, hooks: Sequence[Manifest], beside: Sequence[Manifest]) -> list[Manifest]:
        definitions = [m for m in beside if phase_of(m.ref) is Phase.DEFINITIONS] if hooks else []
        located = locate(self._task.client, [*definitions, *hooks], self._installation.namespace)
        return sorted(
            located[len(definitions) :], key=lambda h: (_weight(h), h.ref.name, phase_of(h.ref))
        )

    def _run(self, hooks: Sequence[Manifest], event: str) -> None:
        done: list[Manifest] = []
        for hook in hooks:
            self._task.reported.setdefault("hooks", []).append(
                {**hook.ref.as_result(), "event": event}
            )
            if self._task.check_mode:
                continue
            try:
                if self._run_one(hook):
                    done.append(hook)
            except Error as error:
                with suppress(Error):  # The hook's own failure is the one to tell.
                    self._clean_up([hook] if isinstance(error, RolloutError) else [], "hook-failed")
                    self._clean_up(done, "hook-succeeded")
                message = f"The {event} hook {hook} failed.\n{error}"
                raise RolloutError(message, **error.details) from None
        # Only now, since a later hook may need an earlier one, as a Job does its account.
        self._clean_up(done, "hook-succeeded")

    def _run_one(self, hook: Manifest) -> bool:
        live = self._task.client.get(hook.ref)
        # Some charts make an object early as a hook, and ship it as an ordinary one too.
        if live and hook.ref.identity in self._ordinary and set_of(live):
            return False
        if live:
            self._let_finish(hook, live)
            self._delete([live])
        self._applier.apply([hook])
        if hook.ref.group_kind in (_JOB, _POD):
            self._wait(hook.ref)
        return True

    def _wait(self, ref: Ref) -> None:
        waiter = self._installation.waiter
        waiter.until_ready([ref], _has_ended)
        if state := waiter.unverified.get(ref):
            raise RolloutError(f"{ref} has not completed: {state.message}")

    def _let_finish(self, hook: Manifest, live: Object) -> None:
        """Do not cut short, or run twice at once, the migration that a killed run left running."""
        is_running = dig(live, "status", "ready") or dig(live, "status", "phase") == "Running"
        if (
            hook.ref.group_kind in (_JOB, _POD)
            and is_running
            and _work(live) == _work(hook.content)
        ):
            try:
                self._wait(hook.ref)
            except RolloutError as error:
                if self._installation.waiter.deadline.passed():
                    message = f"An earlier run of it has not ended. Wait, or delete it.\n{error}"
                    raise Error(message, **error.details) from None

    def _clean_up(self, hooks: Sequence[Manifest], policy: str) -> None:
        due = [hook.ref for hook in hooks if policy in listed(hook, _POLICY)]
        self._delete(self._task.client.get_existing(due))

    def _delete(self, objects: Sequence[Object]) -> None:
        """What the deletion rule spares, such as a claim, stays and is updated in place."""
        for obj in objects:
            ref = Ref.of(obj)
            # A mark to keep it cannot mean that a Job must never run again.
            judged = _unmarked(obj) if ref.group_kind in (_JOB, _POD) else obj
            if self._applier.rule.divide([judged])[0]:
                self._applier.before_write()
                self._task.client.delete(ref, uid=uid_of(obj))
                self._task.changes.append(Change(ref, "deleted"))
                self._installation.waiter.until_gone([obj])
            elif judged is not obj:
                raise Error(f"Its earlier run, {ref}, owns data and stays. Delete it yourself")


def _unmarked(obj: Object) -> Object:
    return {**obj, "metadata": {**obj["metadata"], "annotations": {}, "labels": {}}}


def _weight(hook: Manifest) -> int:
    try:
        return int(dig(hook.content, "metadata", "annotations", _WEIGHT, default=0))
    except ValueError:
        return 0  # As Helm reads it.


def _has_ended(obj: Object) -> Readiness:
    is_running = obj["kind"] == "Pod" and dig(obj, "status", "phase") != "Succeeded"
    return waiting("it has not completed") if is_running else READY


def _work(obj: Object) -> list[list[object]]:
    pod = dig(obj, "spec", "template", default=obj)
    containers = dig(pod, "spec", "containers", default=())
    return [[dig(each, key) or None for key in ("image", "command", "args")] for each in containers]
