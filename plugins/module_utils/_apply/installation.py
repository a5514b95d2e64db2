# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Bring a set of manifests into a cluster, or take it out, for `resources` and `operator`."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any

from .._readiness.verdicts import Readiness
from .._readiness.wait import Deadline
from .._readiness.waiter import Waiter
from .._rules.errors import Error, refuse
from .._rules.objects import NAMESPACE, Manifest, Object, Ref, dig
from .._task.changes import describe
from .._task.task import Task
from .applier import Applier
from .applyset import FIELD_MANAGER, MEMBERSHIP, ApplySet, as_member, set_of
from .contents import uid_of
from .deletion import PROTECTED, DeletionRule
from .fields import holdings
from .locating import locate, still_served
from .lock import LOCK, OvertakenError, when_unlocked
from .manager import Step
from .parts import sets_only_metadata
from .takeover import only_labels

_KEPT_SHOWN = 10


def applying_options() -> dict[str, Any]:
    """Return the argument spec of the doc fragment `trimtab.k8s.applying`."""
    return {
        "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
        "field_manager": {"type": "str", "default": FIELD_MANAGER},
        "force_conflicts": {"type": "bool", "default": False},
        "allow_deleting": {
            "type": "list",
            "elements": "str",
            "choices": [kind for _group, kind in PROTECTED],
            "default": [],
        },
        "allow_replacing": {"type": "list", "elements": "str", "default": []},
    }


def run_alone(
    task: Task, namespace: str, name: str | None, work: Callable[[Installation], dict[str, Any]]
) -> dict[str, Any]:
    """Do work on the set of a name, if there is one, while no other run changes it.

    The lock is taken at the first write, so that a run with nothing to do writes nothing. If
    another run has come first, the work starts over, whatever it had found or been refused.
    """
    if not name:
        return work(Installation(task, namespace, None))
    client, ref = task.client, Ref("v1", "ConfigMap", name, namespace)
    deadline = Deadline(task.params["timeout"])
    while True:
        record = client.get(ref) if task.check_mode else when_unlocked(client, ref, deadline)
        apply_set = ApplySet(client, ref, task.params["field_manager"], record)
        try:
            if dig(record, "metadata", "annotations", LOCK) and not task.check_mode:
                apply_set.hold()  # It was abandoned, and its holder may only be asleep.
            return work(Installation(task, namespace, apply_set))
        except Error as error:
            is_overtaken = isinstance(error, OvertakenError) or (
                not task.check_mode and apply_set.is_outdated()
            )
            if not is_overtaken or deadline.passed():
                raise
            task.changes[:] = [change for change in task.changes if change.action != "unchanged"]
            task.reported.clear()
        finally:
            apply_set.release()


class Installation:
    """One task's work on one set. Without `apply_set`, nothing is remembered or pruned."""

    def __init__(self, task: Task, namespace: str, apply_set: ApplySet | None) -> None:
        self.task = task
        self.namespace = namespace
        self._home = Ref("v1", "Namespace", namespace)
        self.apply_set = apply_set
        self.members = apply_set.members() if apply_set else []
        self.waiter = Waiter(task)
        own_set = apply_set.id if apply_set else ""
        self.applier = Applier(
            task,
            self.waiter,
            task.params["field_manager"],
            DeletionRule(task.client, task.params["allow_deleting"], own_set),
            replaceable=task.params["allow_replacing"],
        )
        if apply_set and apply_set.exists:
            self.applier.before_write = apply_set.hold

    def plan(self, manifests: Sequence[Manifest]) -> list[Step]:
        """Rehearse the manifests, as members of the set if there is one."""
        if not (own := self.apply_set):
            return self._plan_outside_sets(manifests)
        located = locate(self.task.client, manifests, self.namespace)
        bare = self.task.client.get_existing(
            m.ref for m in located if sets_only_metadata(m.content)
        )
        live = {Ref.of(obj): obj for obj in bare}
        members = [
            each if self._stays_outside(each, live.get(each.ref)) else as_member(each, own.id)
            for each in located
        ]
        steps = self.applier.rehearse(members, leaving=self.strays([m.ref for m in located]))
        taken = [
            (step.manifest, other)
            for step in steps
            if set_of(step.manifest.content) and (other := self._other_set_of(step.change.previous))
        ]
        names = own.names_of_others() if taken else {}
        refuse(
            [f"{each}: belongs to another set, {names.get(id_, id_)}" for each, id_ in taken]
            + [
                f"{step.manifest}: metadata.name: the set's record has this name; rename either"
                for step in steps
                if step.ref == own.ref
            ]
        )
        if not own.exists:
            self.applier.plan(
                [*(step.manifest for step in self._home_among(steps)), own.record(())]
            )
        return steps

    def _stays_outside(self, manifest: Manifest, live: Object | None) -> bool:
        if manifest.ref.group_kind == NAMESPACE:  # Several sets may name one. The first has it.
            return bool(self._other_set_of(live))
        return only_labels(manifest.content, live)  # As a member it would be pruned, content too.

    def _other_set_of(self, live: Object | None) -> str:
        is_kubectls = any(
            holding.manager.startswith("kubectl") and MEMBERSHIP in holding.paths
            for holding in holdings(live)
        )
        is_own = self.apply_set and set_of(live) == self.apply_set.id
        may_take = is_kubectls and self.task.params["force_conflicts"]
        return "" if is_own or may_take else set_of(live)

    def _plan_outside_sets(self, manifests: Sequence[Manifest]) -> list[Step]:
        # Under the set's field manager, a part of a member would replace the whole of it.
        steps = self.applier.plan(manifests, self.namespace)
        if not self.task.params["force_conflicts"]:
            refuse(
                [
                    f"{step.manifest}: belongs to a set, and would lose what the set gave it. "
                    "To set a part of it, choose another field_manager; to take it out of the "
                    "set, use force_conflicts"
                    for step in steps
                    if set_of(step.change.previous) and not set_of(step.change.current)
                ]
            )
        return steps

    def _home_among(self, steps: Sequence[Step]) -> list[Step]:
        return [step for step in steps if step.ref == self._home]

    def begin(self, steps: Sequence[Step], refs: Collection[Ref]) -> list[Step]:
        """Record that the set now holds `refs` too, and return the steps still to be written."""
        own = self.apply_set
        if not own or self.task.check_mode:
            return list(steps)
        if own.exists and all(step.change.action == "unchanged" for step in steps):
            return list(steps)
        first = [step for step in self._home_among(steps) if not step.change.previous]
        self.applier.write(first)
        own.widen(refs)
        self.applier.before_write = own.hold
        return [step for step in steps if step.ref not in {each.ref for each in first}]

    def wait(self, refs: Sequence[Ref], also: Callable[[Object], Readiness] | None = None) -> None:
        if self.task.params["wait"]:
            self.waiter.until_ready(refs, also)

    def count_in(self, objects: Sequence[Object]) -> None:
        """Treat objects as members, so that they are pruned and removed as members are."""
        known = set(map(uid_of, self.members))
        self.members += [obj for obj in objects if uid_of(obj) not in known]

    def strays(self, refs: Collection[Ref]) -> list[Object]:
        """Return the members that are not among `refs`."""
        wanted = {ref.identity for ref in refs}
        return [obj for obj in self.members if Ref.of(obj).identity not in wanted]

    def prunable(self, refs: Collection[Ref]) -> list[Object]:
        """Return the members to delete if the set is to hold `refs`. The others are kept."""
        record = [self.apply_set.ref] if self.apply_set else []
        return self.applier.deletable(self.strays(refs), staying=[*refs, *record])

    def existing(self, manifests: Sequence[Manifest]) -> list[Object]:
        """Return the live objects of manifests, except those that belong to another set."""
        client = self.task.client
        located = locate(client, still_served(client, manifests), self.namespace)
        live = client.get_existing(manifest.ref for manifest in located)
        own = self.apply_set
        return [obj for obj in live if not own or set_of(obj) in ("", own.id)]

    def delete(self, objects: Sequence[Object], named: Collection[Ref] = ()) -> None:
        self.applier.delete(map(Ref.of, objects), wait=self.task.params["wait"], named=named)

    def finish(self, refs: Collection[Ref]) -> dict[str, Any]:
        """Narrow the record to `refs` and what was kept, or delete it. Return the task's result."""
        kept = list(self.applier.kept.values())
        if own := self.apply_set:
            members = {Ref.of(obj) for obj in self.members}
            remaining = [*refs, *(each.ref for each in kept if each.ref in members)]
            if remaining:
                self._narrow(own, remaining)
            else:
                self.applier.delete([own.ref])
        for each in kept[:_KEPT_SHOWN]:
            self.task.warn(f"Kept {each}")
        if len(kept) > _KEPT_SHOWN:
            self.task.warn(f"Kept {len(kept) - _KEPT_SHOWN} more, as listed in the result's kept")
        result = {"kept": [each.as_result() for each in kept]}
        return result if self.task.changes else {**result, "objects": []}

    def _narrow(self, own: ApplySet, refs: Collection[Ref]) -> None:
        record = own.record(refs)
        change = describe(own.found, record, record, self.applier.manager.name)
        is_home_going = any(
            c.action == "deleted" and c.ref == self._home for c in self.task.changes
        )
        if not self.task.check_mode and not is_home_going:
            own.narrow(refs)
        if change.action != "unchanged":
            self.task.changes.append(change)
