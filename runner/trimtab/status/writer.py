"""Writes conditions and the finalizer to one resource, for the length of one reconcile."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from trimtab.config.watch import Watch
from trimtab.kube.client import Client
from trimtab.kube.discovery import Resource
from trimtab.kube.errors import ApiError
from trimtab.kube.route import Guard
from trimtab.kube.updates import Amendment, amend
from trimtab.model import objects
from trimtab.model.objects import Key, Object
from trimtab.status import conditions, kinds
from trimtab.status.conditions import Condition
from trimtab.system.notices import Notices


class Writer:
    def __init__(
        self,
        client: Client,
        resource: Resource,
        watch: Watch,
        obj: Object,
        guard: Guard,
        notices: Notices,
    ) -> None:
        self.latest: Object | None = obj
        """The resource after our last write, or None once it is gone."""
        self._client, self._resource, self._watch = client, resource, watch
        self._guard, self._notices = guard, notices
        self._path = resource.path_of(Key.of(watch.gvk, obj))
        self._generation = objects.generation(obj)

    @property
    def writes_status(self) -> bool:
        return self._watch.manage_status and self._resource.has_status

    async def add_finalizer(self, name: str) -> None:
        def add(obj: Object) -> Object | None:
            if name in objects.finalizers(obj) or objects.is_deleting(obj):
                return None
            return {"metadata": {"finalizers": [*objects.finalizers(obj), name]}}

        await self._amend(add)

    async def remove_finalizer(self, name: str) -> None:
        def remove(obj: Object) -> Object | None:
            others = [each for each in objects.finalizers(obj) if each != name]
            return (
                None if others == objects.finalizers(obj) else {"metadata": {"finalizers": others}}
            )

        await self._amend(remove)

    async def set_conditions(
        self, wanted: Sequence[Condition], places: Iterable[kinds.Place] = ()
    ) -> None:
        def update(obj: Object) -> Object:
            merged = conditions.merge(obj, wanted, self._generation, datetime.now(UTC))
            status = {"conditions": merged, **kinds.record(obj, places)}
            if self._watch.standard_conditions and self._generation:
                status["observedGeneration"] = self._generation
            return {"status": status}

        if not self._watch.manage_status:
            return
        kind = self._watch.gvk
        if not self._resource.has_status:
            self._notices.warn_once(
                f"{kind} has no status subresource, so no conditions are written. Add "
                "`subresources: {status: {}}` to its CRD, or set manageStatus: false"
            )
            return
        try:
            await self._amend(update, "status")
        except ApiError as error:
            if error.status != 422:
                raise
            # No retry could succeed, and the role's work matters more than the report of it.
            self._notices.warn_once(
                f"The schema of {kind} refuses the runner's conditions. Loosen it, or set "
                "manageStatus: false",
                error=str(error),
            )

    async def _amend(self, amendment: Amendment, subresource: str = "") -> None:
        self.latest = self.latest and await amend(
            self._client,
            self._path,
            self.latest,
            amendment,
            subresource=subresource,
            guard=self._guard,
        )
