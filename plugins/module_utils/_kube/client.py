# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reads and writes objects, as plain dictionaries.

The `kubernetes` library's dynamic client is not used: it keeps discovery in a file that goes stale
when CRDs change, and wraps every answer in objects that cost more than the request.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from .._rules.errors import ApiError
from .._rules.objects import Object, Ref
from .discovery import Discovery, Resource
from .parallel import in_parallel

MERGE_PATCH = "application/merge-patch+json"
JSON_PATCH = "application/json-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"

_METADATA = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1, application/json"
_PAGE_SIZE = 500
_FEW = 10  # Up to this many objects are cheaper to get one by one than to list.


class Client(Discovery):
    """One cluster. It may be used from several threads."""

    def path(self, ref: Ref, subresource: str = "") -> str:
        return self.resource(ref.api_version, ref.kind).path(ref.namespace, ref.name, subresource)

    def get(self, ref: Ref) -> Object | None:
        """Return an object, or None if it does not exist."""
        return self._get_or_none(self.path(ref))

    def get_many(self, refs: Iterable[Ref]) -> dict[Ref, Object | None]:
        """Like `get`, with one list request where many objects share a kind and a namespace."""
        groups: dict[tuple[str, str, str], list[Ref]] = {}
        for ref in refs:
            groups.setdefault((ref.api_version, ref.kind, ref.namespace), []).append(ref)
        found: dict[Ref, Object | None] = {}
        for (api_version, kind, namespace), group in groups.items():
            resource = self.resource(api_version, kind)
            if len(group) > _FEW:
                found.update(self._pick_from_list(resource, namespace, group))
        rest = [ref for group in groups.values() for ref in group if ref not in found]
        found.update(zip(rest, in_parallel(self.get, rest), strict=True))
        return found

    def get_existing(self, refs: Iterable[Ref]) -> Sequence[Object]:
        """Return those of the objects that exist. One whose kind is not served does not."""
        refs = [*refs]
        served = {kind for kind in {(r.api_version, r.kind) for r in refs} if self.serves(*kind)}
        found = self.get_many(ref for ref in refs if (ref.api_version, ref.kind) in served)
        return [obj for obj in found.values() if obj]

    def list(
        self,
        api_version: str,
        kind: str,
        namespace: str = "",
        *,
        labels: str | None = None,
        fields: str | None = None,
        metadata_only: bool = False,
    ) -> Sequence[Object]:
        """Return the objects that match the selectors, in all namespaces unless one is given."""
        path = self.resource(api_version, kind).path(namespace)
        query = {"labelSelector": labels, "fieldSelector": fields, "limit": _PAGE_SIZE}
        items = []
        while True:
            page = self.request("GET", path, query=query, accept=_METADATA if metadata_only else "")
            items += [{**i, "apiVersion": api_version, "kind": kind} for i in page["items"] or ()]
            if not page["metadata"].get("continue"):
                return items
            query["continue"] = page["metadata"]["continue"]

    def create(self, obj: Object, **query: Any) -> Object:
        resource = self.resource(obj["apiVersion"], obj["kind"])
        path = resource.path(obj["metadata"].get("namespace", ""))
        return self.request("POST", path, query=query, body=obj)

    def patch(
        self,
        ref: Ref,
        body: Any,
        *,
        content_type: str = MERGE_PATCH,
        subresource: str = "",
        **query: Any,
    ) -> Object:
        path = self.path(ref, subresource)
        return self.request("PATCH", path, query=query, body=body, content_type=content_type)

    def delete(
        self, ref: Ref, *, uid: str | None = None, dry_run: bool = False, orphan: bool = False
    ) -> None:
        """Delete an object, if it exists. With `uid`, a namesake that replaced it is an error."""
        options: Object = {"propagationPolicy": "Orphan" if orphan else "Background"}
        if uid:
            options["preconditions"] = {"uid": uid}
        if dry_run:
            options["dryRun"] = ["All"]
        try:
            self.request("DELETE", self.path(ref), body=options)
        except ApiError as error:
            if error.status != 404:
                raise

    def log(self, pod: Ref, container: str, *, previous: bool = False, lines: int = 100) -> str:
        query = {"container": container, "previous": previous, "tailLines": lines}
        data: bytes = self._send("GET", self.path(pod, "log"), query).data
        return data.decode(errors="replace")

    def _pick_from_list(
        self, resource: Resource, namespace: str, refs: Sequence[Ref]
    ) -> dict[Ref, Object | None]:
        # The limit keeps a crowded namespace from costing more than the gets that it saves.
        try:
            page = self.request("GET", resource.path(namespace), query={"limit": 4 * len(refs)})
        except ApiError as error:
            if error.status == 403:
                return {}
            raise
        header = {"apiVersion": resource.api_version, "kind": resource.kind}
        listed = {item["metadata"]["name"]: {**header, **item} for item in page["items"] or ()}
        complete = not page["metadata"].get("continue")
        return {ref: listed.get(ref.name) for ref in refs if complete or ref.name in listed}
