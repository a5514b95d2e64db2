# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Apply and delete sets of objects: rehearse everything, then write phase by phase.

An object that the rehearsal finds unchanged gets no write. Check mode stops after the rehearsal.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from .._kube.parallel import in_parallel
from .._readiness.wait import Deadline
from .._readiness.waiter import Waiter
from .._rules.errors import ApiError, Error, UnknownKindError, refuse
from .._rules.objects import CRD, Manifest, Object, Ref, dig
from .._rules.phases import Phase, in_phases, phase_of
from .._task.changes import Change, describe
from .._task.task import Task
from .contents import uid_of
from .deletion import DeletionRule, Kept
from .locating import defined, locate
from .manager import FieldManager, Step
from .plan import Rehearsal
from .refusals import explain, webhook_is_down

# The server's caches take a moment to learn of a new schema, role or account.
_SETTLING_SECONDS = 5

T = TypeVar("T")


class Applier:
    """Writes for one task, and appends what it did to the task's `changes`.

    The waiter's deadline covers all its waiting together: for CRDs, for webhooks and for deletions.
    `replaceable` is the task's `allow_replacing`, if it has that option.
    """

    def __init__(
        self,
        task: Task,
        waiter: Waiter,
        field_manager: str,
        rule: DeletionRule,
        *,
        replaceable: Collection[str] | None = None,
    ) -> None:
        self.client, self.changes, self.check_mode = task.client, task.changes, task.check_mode
        self.manager = FieldManager(
            task.client, field_manager, force=task.params["force_conflicts"]
        )
        self.waiter, self.rule = waiter, rule
        self.kept: dict[Ref, Kept] = {}
        self.before_write: Callable[[], None] = lambda: None
        self._replaceable = replaceable

    def apply(self, objects: Iterable[Object | Manifest], namespace: str = "") -> list[Change]:
        """Make the cluster hold these objects. `namespace` is for those that name none."""
        return self.write(self.plan(objects, namespace))

    def plan(self, objects: Iterable[Object | Manifest], namespace: str = "") -> list[Step]:
        """Rehearse without writing, and raise InputError for whatever the server would refuse."""
        manifests = [obj if isinstance(obj, Manifest) else Manifest(obj) for obj in objects]
        return self.rehearse(locate(self.client, manifests, namespace))

    def rehearse(self, located: Sequence[Manifest], leaving: Sequence[Object] = ()) -> list[Step]:
        steps = Rehearsal(self.manager, located, self._replaceable, leaving).steps()
        for step in steps:
            if step.change.action == "replaced" and (old := step.change.previous):
                self._check_replaceable(step.manifest, old)
        return steps

    def write(self, steps: Sequence[Step]) -> list[Change]:
        """Carry out planned steps, and return a change for each, in the order of the phases."""
        start = len(self.changes)
        workloads = [step.ref for step in steps if phase_of(step.ref) is Phase.WORKLOADS]
        for phase in in_phases(steps, lambda step: step.ref):
            if self.check_mode:
                self.changes += [step.change for step in phase]
                continue
            written = phase_of(phase[0].ref) > Phase.WORKLOADS
            self._write_phase(phase, backends=workloads if written else [])
            if phase[0].ref.group_kind == CRD:
                self.waiter.until_ready([step.ref for step in phase])
                changed = [step.manifest for step in phase if step.change.action != "unchanged"]
                self.waiter.until_discovered(defined(changed))
        return self.changes[start:]

    def deletable(
        self,
        objects: Sequence[Object],
        *,
        named: Collection[Ref] = (),
        staying: Collection[Ref] = (),
    ) -> list[Object]:
        """Return the objects that the rule lets go, and add the others to `kept`."""
        going, kept = self.rule.divide(objects, named=named, staying=[*staying, *self.kept])
        self.kept |= {each.ref: each for each in kept}
        return going

    def delete(
        self, refs: Iterable[Ref], *, wait: bool = False, named: Collection[Ref] = ()
    ) -> list[Change]:
        """Delete those of the objects that exist and that the rule lets go, last phase first.

        With `wait`, each phase is gone before the next starts, so that a controller outlives the
        objects whose finalizers it has to clear.
        """
        start = len(self.changes)
        going = self.deletable(self.client.get_existing(refs), named=named)
        for phase in reversed(in_phases(going, Ref.of)):
            self._record(self._delete_one, phase)
            if wait:
                self.waiter.until_gone(phase)
        return self.changes[start:]

    def _check_replaceable(self, manifest: Manifest, old: Object) -> None:
        kept = self.rule.divide([old])[1]
        refuse([f"{manifest}: cannot be replaced, because {each.reason}" for each in kept])

    def _write_phase(self, steps: Sequence[Step], backends: Sequence[Ref]) -> None:
        settling, pause = Deadline(_SETTLING_SECONDS), 0.1
        while blocked := self._write_all(steps, is_settling=not settling.passed()):
            if settling.passed() and any(map(_awaits_webhook, blocked.values())):
                # If the webhook's own pods are doomed, this says why instead of waiting in vain.
                self.waiter.until_ready(backends)
            steps = [step for step in steps if step.ref in blocked]
            if self.waiter.deadline.passed():
                raise Error(f"{steps[0].manifest}: {blocked[steps[0].ref]}")
            time.sleep(pause)
            pause = min(2 * pause, 2)

    def _write_all(self, steps: Sequence[Step], *, is_settling: bool) -> dict[Ref, Error]:
        """Write steps, and return the refusals that are worth another try."""
        blocked: dict[Ref, Error] = {}

        def write(step: Step) -> Change | str | None:
            try:
                return self._write_one(step)
            except (ApiError, UnknownKindError) as error:
                is_final = step.rehearsed or not is_settling
                if isinstance(error, ApiError) and is_final and not webhook_is_down(error):
                    return explain(step.manifest, error)
                blocked[step.ref] = error
                return None

        self._record(write, steps)
        return blocked

    def _write_one(self, step: Step) -> Change:
        if step.change.action == "replaced":
            return self._replace(step)
        if not step.rehearsed:
            step = self.manager.rehearse(step.manifest, self.client.get(step.ref))
        if step.change.action == "unchanged":
            return step.change
        self.before_write()
        return self.manager.write(step)

    def _replace(self, step: Step) -> Change:
        if old := self.client.get(step.ref):
            self._check_replaceable(step.manifest, old)
            self.before_write()
            self.client.delete(step.ref, uid=uid_of(old))
            self.waiter.until_gone([old])
        return replace(step.change, current=self.manager.write(step).current)

    def _delete_one(self, obj: Object) -> Change | str:
        ref = Ref.of(obj)
        if dig(obj, "metadata", "deletionTimestamp"):
            return Change(ref, "unchanged", previous=obj, current=obj)
        if not self.check_mode:
            self.before_write()
        try:
            self.client.delete(ref, uid=uid_of(obj), dry_run=self.check_mode)
        except ApiError as error:
            return f"Cannot delete {ref}: {error}"
        self.rule.gone.add(uid_of(obj))
        return describe(obj, None, None, self.manager.name)

    def _record(self, write: Callable[[T], Change | str | None], items: Sequence[T]) -> None:
        """Run writes side by side. Those that succeed are recorded even if others fail."""
        done: dict[int, Change | str | None] = {}
        try:
            in_parallel(
                lambda index: done.setdefault(index, write(items[index])), range(len(items))
            )
        finally:
            outcomes = [done[index] for index in sorted(done)]
            self.changes += [outcome for outcome in outcomes if isinstance(outcome, Change)]
        refuse([outcome for outcome in outcomes if isinstance(outcome, str)])


def _awaits_webhook(error: Error) -> bool:
    return isinstance(error, ApiError) and webhook_is_down(error)
