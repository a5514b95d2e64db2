# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Requests to the API server, in plain dictionaries, each with a deadline.

The `kubernetes` library's dynamic client is not used: it keeps discovery in a file that goes stale
when CRDs change, and wraps every answer in objects that cost more than the request. A client may
be used from several threads.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

from .._rules.errors import ApiError, UnknownKindError, UnreachableError
from .._rules.objects import Object, Ref
from .transport import PARALLEL_REQUESTS, Transport

with suppress(ImportError):  # connect() reports its absence.
    import urllib3

MERGE_PATCH = "application/merge-patch+json"
JSON_PATCH = "application/json-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"

_METADATA = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1, application/json"
_PAGE_SIZE = 500
_FEW = 10  # Up to this many objects are cheaper to get one by one than to list.

# An apply patch is parsed as YAML, which rejects or folds these characters unless they are escaped,
# and rejects the surrogate pairs with which JSON would escape an emoji.
_NOT_RAW_IN_YAML = re.compile(r"[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Resource:
    """A kind as the API server serves it."""

    api_version: str
    kind: str
    plural: str
    namespaced: bool
    subresources: frozenset[str] = frozenset()
    is_stored: bool = True
    """False for a kind that is computed on request, as reviews and metrics are."""

    def path(self, namespace: str = "", name: str = "", subresource: str = "") -> str:
        scope = ("namespaces", namespace) if self.namespaced and namespace else ()
        parts = (quote(part, safe="") for part in (*scope, self.plural, name, subresource) if part)
        return "/".join((_root(self.api_version), *parts))


def _root(api_version: str) -> str:
    return f"/{'apis' if '/' in api_version else 'api'}/{quote(api_version)}"


def in_parallel(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Map a function that makes requests over items, keeping their order."""
    if len(items) < 2:
        return [function(item) for item in items]
    with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
        return list(pool.map(function, items))


class Client:
    """One cluster. `warnings` collects, once each, what the user should hear about it."""

    def __init__(self, transport: Transport) -> None:
        self.host = transport.access.server
        self.default_namespace = transport.access.namespace or "default"
        """That of the kubeconfig's context or of the pod, as for kubectl."""
        self.warnings: dict[str, None] = {}
        self.on_object: Callable[[Any], None] = lambda _obj: None
        """Is shown the body of each request and of each answer."""
        self._transport = transport
        self._served: dict[str, dict[str, Resource]] = {}

    def close(self) -> None:
        self._transport.close()

    def request(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, Any] | None = None,
        body: Any = None,
        content_type: str = "application/json",
        accept: str = "",
    ) -> Object:
        """Send one request and return its JSON. Query values that are None are left out."""
        self.on_object(body)
        data = self._send(method, path, query, body, content_type, accept=accept).data
        try:
            answer: Object = json.loads(data)
        except ValueError:
            raise UnreachableError(
                f"{self.host} does not answer like a Kubernetes API server: {data[:100]!r}"
            ) from None
        self.on_object(answer)
        return answer

    def resource(self, api_version: str, kind: str) -> Resource:
        """Look a kind up. A miss asks the server again, since a CRD may have just arrived."""
        if kind not in self._served.get(api_version, ()):
            self._served[api_version] = self._discover(api_version)
        served = self._served[api_version]
        if kind in served:
            return served[kind]
        message = f"the cluster serves no kind {kind} in {api_version}"
        if elsewhere := self.find(api_version.rpartition("/")[0], kind):
            message += f"; use apiVersion {elsewhere.api_version}"
        elif close := get_close_matches(kind, served, 1):
            message += f"; did you mean {close[0]}?"
        else:
            message += "; check the apiVersion, or install its CustomResourceDefinition"
        raise UnknownKindError(message)

    def serves(self, api_version: str, kind: str) -> bool:
        try:
            self.resource(api_version, kind)
        except UnknownKindError:
            return False
        return True

    def kinds_seen(self) -> Sequence[str]:
        """Return the kinds of every API version that has been looked into."""
        return [kind for served in self._served.values() for kind in served]

    def find(self, group: str, kind: str) -> Resource | None:
        """Look a kind up in whichever version of its group serves it."""
        versions = ["v1"]
        if group:
            found = self._get_or_none(f"/apis/{quote(group, safe='')}") or {}
            versions = [version["groupVersion"] for version in found.get("versions", ())]
        for version in versions:
            if kind not in self._served.get(version, ()):
                self._served[version] = self._discover(version)
            if kind in self._served[version]:
                return self._served[version][kind]
        return None

    def catalogue(self) -> Sequence[Resource]:
        """Return each kind once. Groups whose own server is down are left out."""
        groups = self.request("GET", "/apis")["groups"]
        versions = ["v1", *(each["groupVersion"] for group in groups for each in group["versions"])]

        def discover(version: str) -> dict[str, Resource]:
            with suppress(ApiError):
                self._served[version] = self._discover(version)
            return self._served.get(version, {})

        kinds: dict[tuple[str, str], Resource] = {}
        for version, served in zip(versions, in_parallel(discover, versions), strict=True):
            for kind, resource in served.items():
                kinds.setdefault((version.rpartition("/")[0], kind), resource)
        return [*kinds.values()]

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

    def delete(self, ref: Ref, *, uid: str | None = None, dry_run: bool = False) -> None:
        """Delete an object, if it exists. With `uid`, a namesake that replaced it is an error."""
        options: Object = {"propagationPolicy": "Background"}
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

    def probe(self, path: str, host: str, seconds: float) -> Any:
        """Send one GET with a Host header of its own, and return the response whatever it says."""
        try:
            return self._transport.send_once(path, {"Host": host}, seconds)
        except urllib3.exceptions.HTTPError as error:
            raise UnreachableError(str(error)) from error

    @contextmanager
    def stream(self, path: str, query: Mapping[str, Any]) -> Iterator[Any]:
        """Open a response that is read as it arrives, such as a watch."""
        response = self._send("GET", path, query, stream=True)
        try:
            yield response
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise UnreachableError(f"Lost the API server at {self.host}: {error}") from error
        finally:
            response.close()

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

    def _discover(self, api_version: str) -> dict[str, Resource]:
        entries = (self._get_or_none(_root(api_version)) or {}).get("resources") or ()
        names = [entry["name"].partition("/") for entry in entries]
        return {
            entry["kind"]: Resource(
                api_version,
                entry["kind"],
                entry["name"],
                entry["namespaced"],
                frozenset(name[2] for name in names if name[0] == entry["name"] and name[2]),
                {"list", "delete"} <= set(entry.get("verbs") or ()),
            )
            for entry in entries
            if "/" not in entry["name"]
        }

    def _get_or_none(self, path: str) -> Object | None:
        try:
            return self.request("GET", path)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def _send(
        self,
        method: str,
        path: str,
        query: Mapping[str, Any] | None,
        body: Any = None,
        content_type: str = "application/json",
        *,
        accept: str = "",
        stream: bool = False,
    ) -> Any:
        pairs = {
            key: str(value).lower() if isinstance(value, bool) else value
            for key, value in (query or {}).items()
            if value is not None
        }
        target = path + (f"?{urlencode(pairs)}" if pairs else "")
        headers = {} if body is None else {"Content-Type": content_type}
        if accept:
            headers["Accept"] = accept
        data = None if body is None else _encode(body)
        try:
            response = self._transport.send(method, target, headers, data, stream=stream)
            if response.status >= 300:
                raise ApiError(response.status, self._status_of(response))
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise UnreachableError(
                f"Cannot reach the API server at {self.host}: {error}"
            ) from error
        for warning in response.headers.getlist("Warning"):
            text = warning.partition('"')[2].rpartition('"')[0].replace('\\"', '"')
            self.warnings[f"The API server warns: {text or warning}"] = None
        return response

    def _status_of(self, response: Any) -> Object:
        if response.status == 401:
            return {"message": f"The API server at {self.host} did not accept the credentials"}
        try:
            status = json.loads(response.data)
        except ValueError:
            status = None
        if isinstance(status, dict):
            return status
        text = response.data[:500].decode(errors="replace").strip()
        return {"message": f"{self.host} answered {response.status}: {text}"}


def _encode(body: Any) -> bytes:
    text = json.dumps(body, ensure_ascii=False, separators=(",", ":"))
    return _NOT_RAW_IN_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", text).encode()
