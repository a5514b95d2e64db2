# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Bring a set of manifests into a cluster, or take it out: what `resources` and `operator` share.

Kinds whose deletion destroys other data are never deleted merely because a manifest went missing.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

from .._module import Task
from .._readiness.verdicts import Readiness
from .._readiness.waiter import Waiter
from .._rules.errors import refuse
from .._rules.objects import CRD, NAMESPACE, Manifest, Object, Ref, dig
from .applier import FIELD_MANAGER, Applier
from .applyset import ApplySet, as_member, set_of
from .changes import Change
from .plan import Step, locate, still_served

_PROTECTED = (CRD, NAMESPACE, ("", "PersistentVolumeClaim"))


def applying_options() -> dict[str, Any]:
    """Return the argument spec of the doc fragment `trimtab.k8s.applying`."""
    return {
        "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
        "field_manager": {"type": "str", "default": FIELD_MANAGER},
        "force_conflicts": {"type": "bool", "default": False},
        "allow_deleting": {
            "type": "list",
            "elements": "str",
            "choices": [kind[1] for kind in _PROTECTED],
            "default": [],
        },
    }


def defines(crd: Object, ref: Ref) -> bool:
    return ref.group_kind == (dig(crd, "spec", "group"), dig(crd, "spec", "names", "kind"))


def contains(obj: Object, ref: Ref) -> bool:
    """Say whether deleting a Namespace or a CRD would take the object at `ref` with it."""
    outer = Ref.of(obj)
    if outer.group_kind == NAMESPACE:
        return ref.namespace == outer.name
    return outer.group_kind == CRD and defines(obj, ref)


def _as_guest(step: Step, own_set: str) -> Step:
    """Naming another set's Namespace must not strip the labels that its owner gave it."""
    live = step.change.previous
    is_theirs = step.ref.group_kind == NAMESPACE and set_of(live) not in ("", own_set)
    if is_theirs and all(operation["op"] == "remove" for operation in step.change.patch):
        return replace(step, change=Change(step.ref, "unchanged", previous=live, current=live))
    return step


class Installation:
    """One task's work on one set. Without `apply_set`, nothing is remembered or pruned."""

    def __init__(self, task: Task, namespace: str, apply_set: ApplySet | None) -> None:
        self.task = task
        self.namespace = namespace
        self.apply_set = apply_set
        self.members = apply_set.members() if apply_set else []
        self.kept: list[Ref] = []
        self.waiter = Waiter(task)
        self.applier = Applier(
            task.client,
            task.changes,
            self.waiter,
            check_mode=task.check_mode,
            field_manager=task.params["field_manager"],
            force_conflicts=task.params["force_conflicts"],
        )

    def plan(self, manifests: Sequence[Manifest]) -> list[Step]:
        """Rehearse the manifests, as members of the set if there is one."""
        if not self.apply_set:
            return self._plan_outside_sets(manifests)
        own, client = self.apply_set, self.task.client
        # Several sets may name one namespace. It stays with the first.
        namespaces = client.get_many(m.ref for m in manifests if m.ref.group_kind == NAMESPACE)
        members = [as_member(m, set_of(namespaces.get(m.ref)) or own.id) for m in manifests]
        steps = [_as_guest(step, own.id) for step in self.applier.plan(members, self.namespace)]
        taken = [
            (step.manifest, other)
            for step in steps
            if (other := set_of(step.change.previous)) not in ("", set_of(step.manifest.content))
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
        return steps

    def _plan_outside_sets(self, manifests: Sequence[Manifest]) -> list[Step]:
        # Under the set's field manager, a part of a member would replace the whole of it.
        steps = [_as_guest(step, "") for step in self.applier.plan(manifests, self.namespace)]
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

    def begin(self, steps: Sequence[Step], refs: Collection[Ref]) -> list[Step]:
        """Record that the set now holds `refs` too, and return the steps still to be written."""
        if not self.apply_set:
            return list(steps)
        home = Ref("v1", "Namespace", self.apply_set.ref.namespace)
        first = [step for step in steps if step.ref == home]
        record = self.apply_set.record(refs, widen=True)
        planned = self.applier.plan([*(step.manifest for step in first), record])
        if self.task.check_mode:  # `finish` forecasts the record.
            return list(steps)
        self.applier.write([*first, *(s for s in planned[-1:] if s.change.action != "unchanged")])
        return [step for step in steps if step.ref != home]

    def wait(self, refs: Sequence[Ref], also: Callable[[Object], Readiness] | None = None) -> None:
        if self.task.params["wait"]:
            self.waiter.until_ready(refs, also)

    def strays(self, refs: Collection[Ref]) -> list[Object]:
        """Return the members that are not among `refs`."""
        wanted = {ref.identity for ref in refs}
        return [obj for obj in self.members if Ref.of(obj).identity not in wanted]

    def deletable(self, objects: Sequence[Object], staying: Collection[Ref] = ()) -> list[Object]:
        """Return the objects that may be deleted, and add the others to `kept`."""
        allowed = self.task.params["allow_deleting"]
        protected = [obj for obj in objects if Ref.of(obj).group_kind in _PROTECTED]
        kept = [Ref.of(obj) for obj in protected if obj["kind"] not in allowed]
        kept += [
            Ref.of(obj)
            for obj in protected
            if obj["kind"] in allowed and any(contains(obj, ref) for ref in (*staying, *kept))
        ]
        for obj in protected:
            if Ref.of(obj) not in kept and (sets := self._other_sets_in(obj)):
                self.task.warn(f"{Ref.of(obj)} is also used by the set of {sets[0]}, so it stays.")
                kept.append(Ref.of(obj))
        self.kept += kept
        return [obj for obj in objects if Ref.of(obj) not in kept]

    def protect_from(self, going: Sequence[Object]) -> None:
        """Refuse to delete objects that would take with them what is kept, or another set."""
        refuse(
            [
                f"Deleting {Ref.of(obj)} would delete {ref}, which is not in allow_deleting"
                for ref in self.kept
                for obj in going
                if contains(obj, ref)
            ]
            + [
                f"{Ref.of(obj)} is also used by the set of {ref}. Leave it out of the manifests"
                for obj in going
                for ref in self._other_sets_in(obj)
            ]
        )

    def _other_sets_in(self, obj: Object) -> list[Ref]:
        ref, own = Ref.of(obj), self.apply_set
        return own.others_in(ref.name) if own and ref.group_kind == NAMESPACE else []

    def prunable(self, refs: Collection[Ref]) -> list[Object]:
        """Return the members to delete if the set is to hold `refs`."""
        record = [self.apply_set.ref] if self.apply_set else []
        return self.deletable(self.strays(refs), staying=[*refs, *record])

    def existing(self, manifests: Sequence[Manifest]) -> list[Object]:
        """Return the live objects of manifests, except those that belong to another set."""
        client = self.task.client
        located = locate(client, still_served(client, manifests), self.namespace)
        live = client.get_existing(manifest.ref for manifest in located)
        own = self.apply_set
        return [obj for obj in live if not own or set_of(obj) in ("", own.id)]

    def delete(self, objects: Sequence[Object]) -> None:
        self.applier.delete(map(Ref.of, objects), wait=self.task.params["wait"])

    def finish(self, refs: Collection[Ref], steps: Sequence[Step] = ()) -> dict[str, Any]:
        """Narrow the record to `refs` and what was kept, or delete it. Return the task's result."""
        if (own := self.apply_set) and (refs or (self.kept and own.exists)):
            # In check mode the record's namespace may still be only planned.
            home = [s.manifest for s in steps if s.ref == Ref("v1", "Namespace", own.ref.namespace)]
            if refs or self.task.client.get(own.ref):
                record = self.applier.plan([*home, own.record([*refs, *self.kept])])[-1]
                if record.change.action != "unchanged":
                    self.applier.write([record])
        elif own:
            self.applier.delete([own.ref])
        if self.kept:
            names = ", ".join(map(str, self.kept))
            self.task.warn(f"Kept {names}, which may hold data. See the option allow_deleting.")
        result = {"kept": [ref.as_result() for ref in self.kept]}
        return result if self.task.changes else {**result, "objects": []}
