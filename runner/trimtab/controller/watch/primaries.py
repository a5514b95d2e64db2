"""The resources that `watches.yaml` names. Standby replicas follow them too."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from trimtab.config.watch import Watch
from trimtab.controller.status.conditions import is_settled
from trimtab.controller.trigger.attribution import Notice
from trimtab.controller.trigger.change import Change
from trimtab.controller.trigger.rules import primary_reason, steering_reasons
from trimtab.controller.watch.informer import Cluster, Informer, Subscription
from trimtab.controller.watch.triggers import Triggers
from trimtab.controller.watch.turns import Starts
from trimtab.kube.errors import UnreachableError
from trimtab.model import steering
from trimtab.model.cause import Cause, Reason
from trimtab.model.finalizer_mark import marks_on
from trimtab.model.objects import GVK, Key, is_deleting

_WATCH_SECONDS = 18


class Primaries:
    def __init__(
        self,
        cluster: Cluster,
        watches: Sequence[Watch],
        namespaces: Sequence[str],
        triggers: Triggers,
        on_gone: Callable[[Key], None],
        on_deleting: Callable[[Key], None],
    ) -> None:
        """Both callbacks may also be told of a resource that has only left the selector."""
        self.created: dict[Key, str] = {}
        """Every resource in scope, with its creationTimestamp."""
        self.paused: set[Key] = set()
        self._watches = {watch.gvk: watch for watch in watches}
        self._triggers, self._on_gone, self._on_deleting = triggers, on_gone, on_deleting
        self._unsettled: set[Key] = set()
        self._starts = Starts()
        self.informers = [
            Informer(cluster, watch.gvk, namespace, self._subscription(watch), is_spare=bool(index))
            for watch in watches
            for index, namespace in enumerate(namespaces)
        ]

    def first_pass(self) -> Iterator[tuple[Key, Cause]]:
        """Yield a cause for each resource, for a replica that has just taken over."""
        return ((key, self._first_cause(key)) for key in self.created)

    def known(self, gvk: GVK, namespace: str) -> Iterator[tuple[Key, str]]:
        """Yield the resources of a kind in a namespace, or in all, each with its UID."""
        for informer in self.informers:
            for key, snapshot in informer.known.items() if informer.gvk == gvk else ():
                if namespace in ("", key.namespace):
                    yield key, snapshot.uid

    async def synced(self) -> None:
        for informer in self.informers:
            await informer.synced.wait()

    def missing(self, failing_before: float) -> list[str]:
        """Name each kind that is not being followed, with the cause."""
        return [
            f"{informer}: {informer.trouble.error if informer.trouble else 'not listed yet'}"
            for informer in self.informers
            if not informer.synced.is_set() or informer.failure_since(failing_before)
        ]

    def blindness(self, failing_before: float) -> str | None:
        """Say why this replica cannot see the cluster, if it has not since that time.

        One kind that the server refuses is no reason: every replica would meet the same refusal,
        and the other kinds still need a leader.
        """
        working = [informer for informer in self.informers if not informer.is_resting]
        if not any(informer.synced.is_set() for informer in working):
            return "no watch has started"
        errors = [e for each in working if (e := each.failure_since(failing_before))]
        for error in errors:
            if isinstance(error, UnreachableError) or len(errors) == len(working):
                return f"its watches are dead: {error}"
        return None

    def _subscription(self, watch: Watch) -> Subscription:
        # The server can filter, unless a resource that leaves the selector still needs finalizing.
        selector = "" if watch.finalizer else str(watch.selector)
        return Subscription(self._keeps, self._on_change, _WATCH_SECONDS, selector, self._starts)

    def _keeps(self, key: Key, obj: Mapping[str, Any], known: bool) -> bool:
        watch = self._watches[key.gvk]
        if watch.selects(obj):
            return True
        if not (watch.finalizer and watch.holds(obj)):
            return False
        # It may be another operator's, with a finalizer of the same name.
        mark = marks_on(obj).get(watch.finalizer.name)
        return known if mark is None else mark == watch.selector.canonical

    def _on_change(self, change: Change) -> None:
        key, watch, obj = change.key, self._watches[change.key.gvk], change.latest
        self._unsettled.discard(key)
        self.paused.discard(key)
        if not change.after or not self._keeps(key, obj, known=True):
            del self.created[key]
            self._triggers.forget(key)
            self._on_deleting(key)
            self._on_gone(key)
            return
        if is_deleting(obj) and not watch.holds(obj):
            self._on_deleting(key)
        self.created[key] = obj["metadata"].get("creationTimestamp", "")
        if steering.is_paused(obj):
            self.paused.add(key)
        is_behind = watch.manage_status and not is_settled(obj)
        if is_deleting(obj) or is_behind or steering.is_requested(obj):
            self._unsettled.add(key)
        if reason := primary_reason(watch, change):
            if change.initial:
                self._triggers.submit(key, self._first_cause(key))
            else:
                self._triggers.notice(key, Notice(change, reason, even_if_own=True))
        for reason in steering_reasons(watch, change):
            self._triggers.notice(key, Notice(change, reason, even_if_own=True))

    def _first_cause(self, key: Key) -> Cause:
        return Cause(Reason.CATCH_UP if key in self._unsettled else Reason.START_UP)
