"""Reads from the overlay what the real run would change. Pure."""

from collections.abc import Iterator

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.diff import diff, operations
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.workloads import POD_SPECS
from trimtab.model.objects import Key, Object, is_deleting, status, uid
from trimtab.model.plan import Action, Change
from trimtab.run.masking import Masker
from trimtab.run.planning.discretion import learn_from, masked_pair
from trimtab.run.planning.restarts import restart_of
from trimtab.run.proxy.dry.overlay import Entry, Overlay

_EVENTS = ("Event", "Event.events.k8s.io")


def changes_in(overlay: Overlay, mask: Masker) -> Iterator[Change]:
    for entry in _entries(overlay):
        for state in filter(None, entry.states):
            learn_from(state, mask)
    for entry in _entries(overlay):
        if action := _action(entry):
            after = None if action == "delete" else entry.current
            old, new = masked_pair(entry.live, after, mask)
            key = _key(entry)
            yield Change(
                action,
                key._replace(name=mask(key.name)),
                old,
                new,
                list(operations(old or {}, new or {})),
                restart_of(key.gvk.group_kind, entry.states),
                mask(entry.unchecked),
            )


def notes_on(overlay: Overlay) -> Iterator[str]:
    for entry in _entries(overlay):
        key, live, last = _key(entry), entry.live, entry.current
        if entry.is_assumed_ready and entry.was_read:
            yield f"The plan takes it that {key} becomes ready"
        if _action(entry):
            continue
        if any(diff(live, state) for state in entry.states):
            yield f"{key} would be written, and then be as it was"
        elif live and last and status(live) != status(last):
            yield f"The status of {key} would be written"


def _entries(overlay: Overlay) -> list[Entry]:
    written = (entry for entry in overlay.entries.values() if not entry.is_derived)
    return [entry for entry in written if entry.resource.gvk.group_kind not in _EVENTS]


def _action(entry: Entry) -> Action | None:
    live, last, gvk = entry.live, entry.current, entry.resource.gvk
    if live and (not last or is_deleting(last) > is_deleting(live)):
        return "delete"
    if last and not live:
        return "create"
    if live and last and uid(live) != uid(last):
        return "replace"
    if diff(live, last):
        return "update"
    moved = any(_spec(state) != _spec(live) for state in entry.states)
    return "transient" if moved and (gvk.group, gvk.kind) in POD_SPECS else None


def _spec(obj: Object | None) -> object:
    return obj and obj.get("spec")


def _key(entry: Entry) -> Key:
    return Key.of(entry.resource.gvk, next(filter(None, entry.states)))
