# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Server-side apply of one object: rehearse it, and then write what was rehearsed."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

from .._kube.client import APPLY_PATCH, JSON_PATCH, Client
from .._kube.conflicts import retrying_conflicts
from .._rules.diff import operations, without_bookkeeping
from .._rules.errors import ApiError
from .._rules.objects import Manifest, Object, Ref, dig
from .._rules.workloads import POD_SPECS
from .._task.changes import Change, describe
from .applyset import MEMBERSHIP, set_of
from .concessions import REPLICAS, Autoscalers, without_placeholders
from .fields import Path, applied_by, as_tree, holdings, is_below, path_to, picked, sets
from .parts import metadata_manager, without_loss
from .refusals import conflicts_in, forbidden_fields
from .takeover import Handover, stands_alone


@dataclass(frozen=True)
class Request:
    """What is sent for a manifest."""

    content: Object
    manager: str
    force: bool
    handover: Handover | None = None


@dataclass(frozen=True)
class Step:
    """One object and its forecast. Unless `rehearsed`, the server could not judge it yet."""

    manifest: Manifest
    change: Change
    rehearsed: bool
    request: Request | None = None

    @property
    def ref(self) -> Ref:
        return self.change.ref


class FieldManager:
    """Applies under one manager's name."""

    def __init__(self, client: Client, name: str, *, force: bool) -> None:
        self.client, self.name, self.force = client, name, force
        self.autoscalers = Autoscalers(client)
        self.yielding: set[str] = set()
        """Installers that are being replaced, whose fields are taken without `force`."""

    def rehearse(self, manifest: Manifest, live: Object | None) -> Step:
        """Raises the server's refusal."""
        if not live:
            request = Request(manifest.content, self.name, self.force)
            return self._step(manifest, None, request, self._send(request, dryRun="All"))
        handover = self._handover(manifest, live)
        request, plain = self._try(Request(handover.manifest, handover.manager, self.force), live)
        if isinstance(plain, ApiError):
            if plain.status != 422:
                raise plain
            leftovers = self._leftovers(plain, handover.manifest, live)
            handover = replace(handover, claimed=(*handover.claimed, *leftovers))
        if handover.moves_anything(live):
            try:
                outcome = self._foretell(handover, live, plain)
            except ApiError as error:
                # Not valid alone after all, so it is a part of the object.
                if error.status != 422 or set_of(manifest.content) or isinstance(plain, ApiError):
                    raise
            else:
                return self._step(manifest, live, replace(request, handover=handover), outcome)
        if isinstance(plain, ApiError):
            raise plain
        return self._step(manifest, live, request, plain)

    def write(self, step: Step) -> Change:
        request = step.request or Request(step.manifest.content, self.name, self.force)
        if handover := request.handover:
            retrying_conflicts(lambda: self._hand_over(step.ref, handover))
        current = self._send(request)
        if without_bookkeeping(current) == without_bookkeeping(step.change.current):
            return replace(step.change, current=current)
        change = describe(step.change.previous, current, request.content, request.manager)
        return (
            replace(change, action=step.change.action) if change.action == "unchanged" else change
        )

    def _handover(self, manifest: Manifest, live: Object) -> Handover:
        content, manager = without_loss(manifest.content, live, self.name)
        content, filled_in = without_placeholders(content, live)
        is_whole = bool(set_of(content)) or stands_alone(content)
        handover = Handover(
            content, manager, self.force, is_whole, released=filled_in, ousted=self.yielding
        )
        handover = replace(handover, claimed=_account_alias(handover, live))
        if (
            dig(live, "spec", "replicas") is not None
            and not sets(content, REPLICAS)
            and handover.would_remove(live, REPLICAS)
            and self.autoscalers.may_scale(manifest.ref)
        ):
            return replace(handover, released=(*filled_in, REPLICAS))
        return handover

    def _try(self, request: Request, live: Object) -> tuple[Request, Object | ApiError]:
        try:
            return request, self._send(request, dryRun="All")
        except ApiError as error:
            rivals = {each["manager"] for each in conflicts_in(Ref.of(request.content), error)}
            if not rivals or request.force:
                return request, error
            forced, outcome = self._try(replace(request, force=True), live)
            yields = rivals <= {self.name, metadata_manager(self.name), *self.yielding}
            if yields or (isinstance(outcome, dict) and _overrules_nobody(live, outcome, rivals)):
                return forced, outcome
            return request, error

    def _leftovers(self, error: ApiError, manifest: Object, live: Object) -> tuple[Path, ...]:
        """Return the defaults that went with an earlier choice, as `rollingUpdate` with a type."""
        paths = [path_to(*field.split(".")) for field in forbidden_fields(error)]
        held = [] if self.force else [path for each in holdings(live) for path in each.paths]
        return tuple(
            path
            for path in paths
            if sets(live, path) and sets(manifest, path[:-1]) and not sets(manifest, path)
            if not any(is_below(each, [path]) for each in held)
        )

    def _foretell(self, handover: Handover, live: Object, plain: Object | ApiError) -> Object:
        """A dry run cannot follow a handover that was not written. So it judges our own merge."""
        foretold = handover.outcome(live, live if isinstance(plain, ApiError) else plain)
        patch = list(operations(without_bookkeeping(live), without_bookkeeping(foretold)))
        ref = Ref.of(handover.manifest)
        return self.client.patch(ref, patch, content_type=JSON_PATCH, dryRun="All")

    def _step(
        self, manifest: Manifest, live: Object | None, request: Request, outcome: Object
    ) -> Step:
        change = describe(live, outcome, request.content, request.manager)
        # An object that was restored from an export has the set's label, but not from us.
        joins = set_of(request.content) and MEMBERSHIP not in applied_by(live, request.manager)
        if change.action == "unchanged" and (joins or (request.handover and self.force)):
            change = replace(change, action="updated")  # Only who holds its fields changes.
        return Step(manifest, change, rehearsed=True, request=request)

    def _hand_over(self, ref: Ref, handover: Handover) -> None:
        if (live := self.client.get(ref)) and handover.moves_anything(live):
            metadata = {
                "resourceVersion": live["metadata"]["resourceVersion"],
                # An empty list would mean no change.
                "managedFields": handover.managed_fields(live) or [{}],
            }
            self.client.patch(ref, {"metadata": metadata}, fieldManager=handover.manager)

    def _send(self, request: Request, **query: str) -> Object:
        return self.client.patch(
            Ref.of(request.content),
            request.content,
            content_type=APPLY_PATCH,
            fieldManager=request.manager,
            force=request.force,
            # An apply refuses unknown fields anyway. More would only parse it again, for keys
            # that are given twice, which a dictionary cannot hold.
            fieldValidation="Ignore",
            **query,
        )


def _account_alias(handover: Handover, live: Object) -> tuple[Path, ...]:
    """Return the server's copy of a pod's account, from which it would restore a dropped one."""
    if pod := POD_SPECS.get(Ref.of(live).group_kind):
        name, alias = path_to(*pod, "serviceAccountName"), path_to(*pod, "serviceAccount")
        is_dropped = sets(live, name) and not any(sets(handover.manifest, p) for p in (name, alias))
        if is_dropped and any(handover.would_remove(live, path) for path in (name, alias)):
            return name, alias
    return ()


def _overrules_nobody(live: Object, forced: Object, rivals: Collection[str]) -> bool:
    """The server finds a conflict before it fills in defaults, as a `fieldRef`'s API version."""

    def held(obj: Object) -> set[Path]:
        return {path for each in holdings(obj) if each.manager in rivals for path in each.paths}

    taken = as_tree(held(live) - held(forced))
    return bool(taken) and picked(live, taken) == picked(forced, taken)
