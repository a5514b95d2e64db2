# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Plain values for naming Kubernetes objects and looking into them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

Object = dict[str, Any]

CRD = ("apiextensions.k8s.io", "CustomResourceDefinition")
NAMESPACE = ("", "Namespace")
SECRET = ("", "Secret")

_NAMES_SHOWN = 5


@dataclass(frozen=True, order=True)
class Ref:
    """The address of an object. `namespace` is empty when the object is cluster-scoped."""

    api_version: str
    kind: str
    name: str
    namespace: str = ""

    @classmethod
    def of(cls, obj: Mapping[str, Any]) -> Ref:
        metadata = obj["metadata"]
        return cls(
            obj["apiVersion"], obj["kind"], metadata["name"], metadata.get("namespace") or ""
        )

    @property
    def group_kind(self) -> tuple[str, str]:
        return self.api_version.rpartition("/")[0], self.kind

    @property
    def identity(self) -> tuple[str, str, str, str]:
        """What stays the same whichever API version an object is read through."""
        return *self.group_kind, self.namespace, self.name

    def as_result(self) -> dict[str, Any]:
        return {
            "api_version": self.api_version,
            "kind": self.kind,
            "name": self.name,
            "namespace": self.namespace,
        }

    def __str__(self) -> str:
        place = f"{self.namespace}/" if self.namespace else ""
        return f"{self.kind} {place}{self.name}"


@dataclass(frozen=True)
class Manifest:
    """An object as its author wants it, and where it was written, for error messages."""

    content: Object
    origin: str = ""
    file: str = ""

    @cached_property
    def ref(self) -> Ref:
        return Ref.of(self.content)

    def __str__(self) -> str:
        return f"{self.origin} ({self.ref})" if self.origin else str(self.ref)


def some_of(things: Sequence[object]) -> str:
    """Name the first few of a list in a message."""
    more = len(things) - _NAMES_SHOWN
    return ", ".join(map(str, things[:_NAMES_SHOWN])) + (f" and {more} more" if more > 0 else "")


def fits_a_path(name: str) -> bool:
    """Say whether a name addresses one object. `..` would lead to another."""
    return name not in (".", "..") and "/" not in name and "%" not in name


def dig(obj: Any, *path: str, default: Any = None) -> Any:
    """Return the value at a path of mapping keys, or `default` if it is missing or null."""
    for key in path:
        if not isinstance(obj, Mapping):
            return default
        obj = obj.get(key)
    return default if obj is None else obj
