# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which kinds a cluster serves, and at which paths. What is learnt lasts for one task."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from urllib.parse import quote

from .._rules.errors import ApiError, UnknownKindError
from .api import Api
from .parallel import in_parallel
from .transport import Transport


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


class Discovery(Api):
    def __init__(self, transport: Transport) -> None:
        super().__init__(transport)
        self._served: dict[str, dict[str, Resource]] = {}

    def resource(self, api_version: str, kind: str) -> Resource:
        """Look a kind up. A miss asks the server again, since a CRD may have just arrived."""
        if kind not in self._served.get(api_version, ()):
            self._served[api_version] = self._discover(api_version)
        served = self._served[api_version]
        if kind in served:
            return served[kind]
        elsewhere = self.find(api_version.rpartition("/")[0], kind)
        if arrived := self._served[api_version].get(kind):
            return arrived
        message = f"the cluster serves no kind {kind} in {api_version}"
        if elsewhere:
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
