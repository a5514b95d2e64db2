"""What a request to the Kubernetes API is about, read from its URL."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from trimtab.model.footprint import Right

_VERBS = {"POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}
_STREAMED_SUBRESOURCES = ("log", "proxy")
_NAMESPACE_SUBRESOURCES = ("status", "finalize")


@dataclass(frozen=True)
class Target:
    group: str
    version: str
    plural: str
    namespace: str = ""
    name: str = ""
    subresource: str = ""
    watch: bool = False
    dry_run: bool = False

    @classmethod
    def parse(cls, path: str, query: Mapping[str, str]) -> Self | None:
        """Return None for discovery, `/version` and other paths that name no resource."""
        match path.strip("/").split("/"):
            case ["api", version, *rest] if rest:
                group = ""
            case ["apis", group, version, *rest] if rest:
                pass
            case _:
                return None
        watch = query.get("watch", "false").lower() not in ("0", "false")
        if rest[0] == "watch" and rest[1:]:
            watch, rest = True, rest[1:]
        namespace = ""
        if rest[0] == "namespaces" and len(rest) > 2 and rest[2] not in _NAMESPACE_SUBRESOURCES:
            namespace, rest = rest[1], rest[2:]
        plural, name, subresource = [*rest, "", ""][:3]
        return cls(group, version, plural, namespace, name, subresource, watch, "dryRun" in query)

    def right(self, method: str) -> Right:
        """Name what RBAC asks for."""
        verb = _VERBS.get(method, "get")
        if verb == "get" and (self.watch or not self.name):
            verb = "watch" if self.watch else "list"
        elif verb == "delete" and not self.name:
            verb = "deletecollection"
        resource = f"{self.plural}/{self.subresource}" if self.subresource else self.plural
        return Right(verb, self.group, resource, self.namespace)

    @property
    def streamed(self) -> bool:
        return self.watch or self.subresource in _STREAMED_SUBRESOURCES
