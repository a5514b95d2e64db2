"""Writes conditions and the finalizer to one resource, for the length of one reconcile."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from trimtab.config.watch import Watch
from trimtab.controller.status import conditions, kinds
from trimtab.controller.status.conditions import Condition
from trimtab.kube.client import Client
from trimtab.kube.discovery import Discovery, Resource
from trimtab.kube.errors import ApiError
from trimtab.kube.route import Fence
from trimtab.kube.updates import Amendment, amend
from trimtab.model import objects, steering
from trimtab.model.finalizer_mark import marked, marks_on
from trimtab.model.footprint import Place
from trimtab.model.objects import Key, Object
from trimtab.system.warnings import StandingWarnings


class StatusRefusedError(Exception):
    pass


class Writer:
    def __init__(
        self,
        client: Client,
        resource: Resource,
        watch: Watch,
        obj: Object,
        fence: Fence,
        warnings: StandingWarnings,
    ) -> None:
        self.latest: Object | None = obj
        """The resource after our last write, or None once it is gone."""
        self.was_refused = False
        self._client, self._resource, self._watch = client, resource, watch
        self._fence, self._warnings = fence, warnings
        self.path = resource.path_of(Key.of(watch.gvk, obj))
        self._generation = objects.generation(obj)

    @property
    def writes_status(self) -> bool:
        return self._watch.manage_status and self._resource.has_status

    async def add_finalizer(self, name: str) -> None:
        selector = self._watch.selector.canonical

        def add(obj: Object) -> Object | None:
            metadata: Object = {}
            if name not in objects.finalizers(obj):
                metadata["finalizers"] = [*objects.finalizers(obj), name]
            if marks_on(obj).get(name, "") != selector:
                metadata["annotations"] = marked(obj, name, selector)
            return {"metadata": metadata} if metadata and not objects.is_deleting(obj) else None

        await self._amend(add)

    async def remove_finalizer(self, name: str) -> None:
        def remove(obj: Object) -> Object | None:
            others = [each for each in objects.finalizers(obj) if each != name]
            return (
                None if others == objects.finalizers(obj) else {"metadata": {"finalizers": others}}
            )

        await self._amend(remove)

    async def set_conditions(
        self, wanted: Sequence[Condition], places: Iterable[Place] = (), *, judged: bool = True
    ) -> None:
        """Raise StatusRefusedError if not even the bare verdict is accepted.

        Unless `judged`, no run has looked at the spec, and the status must not claim that one has.
        """

        def status_with(obj: Object, these: Sequence[Condition]) -> Object:
            status: Object = {
                "conditions": conditions.merge(obj, these, self._generation, datetime.now(UTC))
            }
            if judged and self._watch.standard_conditions and self._generation:
                status["observedGeneration"] = self._generation
            return status

        def in_full(obj: Object) -> Object:
            return {"status": status_with(obj, wanted) | kinds.record(obj, places)}

        def tersely(obj: Object) -> Object:
            return {"status": status_with(obj, conditions.tersely(wanted))}

        if not self._watch.manage_status:
            return
        kind = self._watch.gvk
        if not self._resource.has_status:
            self._warnings.warn_once(
                f"{kind} has no status subresource, so no conditions are written. Add "
                "`subresources: {status: {}}` to its CRD, or set manageStatus: false"
            )
            return
        if not (refusal := await self._try_status(in_full)):
            return
        if await self._try_status(tersely):
            self.was_refused = True
            raise StatusRefusedError(
                f"The status of {kind} is out of date: the server refuses the runner's conditions. "
                f"Loosen the schema, or set manageStatus: false. It said: {refusal}"
            )
        self._warnings.warn_once(
            f"The server refuses the full status of {kind}, so its messages are only in the log",
            error=str(refusal),
        )

    async def drop_condition(self, type_: str) -> None:
        if self.writes_status:
            await self._try_status(
                lambda obj: {"status": {"conditions": conditions.without(obj, type_)}}
            )

    async def answer(self, answer: steering.Answer) -> None:
        """Tell those who have asked for a run: in the status, or else in an annotation."""
        if self.writes_status:
            await self._try_status(
                lambda obj: {"status": {"trimtab": kinds.own_status(obj) | answer.in_status}}
            )

        def annotate(obj: Object) -> Object | None:
            if steering.answer_of(obj) == answer:
                return None
            return {"metadata": {"annotations": objects.annotations(obj) | answer.in_annotations}}

        try:
            await self._amend(annotate)
        except ApiError as error:
            if error.status not in (400, 403, 422):
                raise
            self._warnings.warn_once(
                f"Cannot note on a {self._watch.gvk} that its requested run has ended. Let its "
                f"CRD keep status.trimtab, or let the runner patch {self._resource.plural}",
                error=str(error),
            )

    async def _try_status(self, amendment: Amendment) -> ApiError | None:
        try:
            await self._amend(amendment, "status")
        except ApiError as error:
            if error.status != 422:
                raise
            return error
        return None

    async def _amend(self, amendment: Amendment, subresource: str = "") -> None:
        self.latest = self.latest and await amend(
            self._client,
            self.path,
            self.latest,
            amendment,
            subresource=subresource,
            fence=self._fence,
        )


@dataclass(frozen=True)
class Writers:
    client: Client
    discovery: Discovery
    warnings: StandingWarnings

    async def open(self, watch: Watch, key: Key, fence: Fence) -> Writer | None:
        """Read a resource afresh. Return None if it is gone."""
        resource = await self.discovery.by_kind(key.gvk)
        if watch.manage_status and not resource.has_status:  # it may have been added since
            self.discovery.forget(key.gvk)
            resource = await self.discovery.by_kind(key.gvk)
        obj = await self.client.find(resource.path_of(key))
        return Writer(self.client, resource, watch, obj, fence, self.warnings) if obj else None
