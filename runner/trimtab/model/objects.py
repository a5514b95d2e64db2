"""Names for Kubernetes objects, and readers for the fields that every object has."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

Object = dict[str, Any]

MAX_DEPTH = 100
"""The deepest nesting in a resource that the runner hands to Ansible."""


class GVK(NamedTuple):
    group: str
    version: str
    kind: str

    @classmethod
    def parse(cls, api_version: str, kind: str) -> Self:
        group, _, version = api_version.rpartition("/")
        return cls(group, version, kind)

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @property
    def group_kind(self) -> str:
        return f"{self.kind}.{self.group}" if self.group else self.kind

    def __str__(self) -> str:
        return f"{self.kind} ({self.api_version})"


class Key(NamedTuple):
    """Where an object lives. The namespace is empty for a cluster-scoped one."""

    gvk: GVK
    namespace: str
    name: str

    @classmethod
    def of(cls, gvk: GVK, obj: Mapping[str, Any]) -> Self:
        return cls(gvk, obj["metadata"].get("namespace", ""), obj["metadata"]["name"])

    def __str__(self) -> str:
        place = f"{self.namespace}/{self.name}" if self.namespace else self.name
        return f"{self.gvk.kind} {place}"


def uid(obj: Mapping[str, Any]) -> str:
    return str(obj["metadata"].get("uid", ""))


def generation(obj: Mapping[str, Any]) -> int:
    """Return 0 for kinds that do not count generations, such as Secret."""
    return int(obj["metadata"].get("generation", 0))


def resource_version(obj: Mapping[str, Any]) -> str:
    return str(obj["metadata"].get("resourceVersion", ""))


def reaches(seen: str, version: str | None) -> bool:
    """Say whether one resourceVersion is another, or comes after it."""
    # One kind's versions are rising numbers, except perhaps on an extension's server.
    if version and seen.isdecimal() and version.isdecimal():
        return (len(seen), seen) >= (len(version), version)
    return seen == version


def labels(obj: Mapping[str, Any]) -> dict[str, str]:
    return obj["metadata"].get("labels") or {}


def annotations(obj: Mapping[str, Any]) -> dict[str, str]:
    return obj["metadata"].get("annotations") or {}


def finalizers(obj: Mapping[str, Any]) -> list[str]:
    return obj["metadata"].get("finalizers") or []


def is_deleting(obj: Mapping[str, Any]) -> bool:
    return bool(obj["metadata"].get("deletionTimestamp"))


def status(obj: Mapping[str, Any]) -> Object:
    return obj["status"] if isinstance(obj.get("status"), dict) else {}


def is_too_deep(value: object) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        level = [
            child
            for node in level
            if isinstance(node, dict | list)
            for child in (node.values() if isinstance(node, dict) else node)
        ]
        if not level:
            return False
    return True


SECRET = GVK("", "v1", "Secret")
CONFIG_MAP = GVK("", "v1", "ConfigMap")
