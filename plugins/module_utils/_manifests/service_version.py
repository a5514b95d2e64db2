# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Read a bundle's ClusterServiceVersion. No server checks its shape, since it is never applied."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from .._kube.client import Client
from .._rules.documents import parse
from .._rules.errors import InputError
from .._rules.objects import Manifest, Object, Ref, dig

T = TypeVar("T", str, list[Any], dict[str, Any])

_INSTALL = "spec.install.spec"
_SUGGESTED = "operatorframework.io/suggested-namespace"
_SHAPES = {str: "text", list: "a list", dict: "a map"}


def field(parent: Any, path: str, shape: type[T], place: str, *, required: bool = False) -> T:
    """Return the value at a dotted path, or an empty one. `place` names `parent` in errors."""
    value = parent
    for key in path.split("."):
        if not isinstance(value, dict | None):
            raise InputError(f"{place}{path}: expected a map above {key}")
        value = dig(value, key)
    if required and not value:
        raise InputError(f"{place}{path}: missing")
    if value is None:
        return shape()
    if not isinstance(value, shape):
        raise InputError(f"{place}{path}: expected {_SHAPES[shape]}")
    return value


def entries(parent: Any, path: str, place: str) -> Iterator[tuple[Any, str]]:
    """Yield each item of the list at a path, and the words that name it in errors."""
    for index, item in enumerate(field(parent, path, list, place)):
        yield item, f"{place}{path}[{index}]."


class ServiceVersion:
    def __init__(self, manifest: Manifest) -> None:
        self.content, self.name, self.place = manifest.content, manifest.ref.name, f"{manifest}: "
        self.version = str(dig(self.content, "spec", "version", default=""))
        self.annotations = field(self.content, "metadata.annotations", dict, self.place)
        self.install_modes = {
            field(mode, "type", str, place)
            for mode, place in self.entries("spec.installModes")
            if dig(mode, "supported") is True
        }
        self._template = self.embedded(f"{_SUGGESTED}-template")

    def entries(self, path: str) -> Iterator[tuple[Any, str]]:
        return entries(self.content, path, self.place)

    def embedded(self, annotation: str) -> Any:
        """Return the JSON that an annotation holds, or None."""
        documents = parse(self.annotations.get(annotation) or "", self.place + annotation)
        return next((document for place, document in documents), None)

    @property
    def suggested_namespace(self) -> str:
        return self._of_template("name", str) or self.annotations.get(_SUGGESTED) or ""

    @property
    def namespace_template(self) -> Object:
        return {key: self._of_template(key, dict) for key in ("labels", "annotations")}

    def rules(self, section: str) -> dict[str, list[Object]]:
        """Return the rules of `permissions` or `clusterPermissions`, by service account."""
        found: dict[str, list[Object]] = {}
        for entry, place in self.entries(f"{_INSTALL}.{section}"):
            account = field(entry, "serviceAccountName", str, place) or "default"
            found.setdefault(account, []).extend(field(entry, "rules", list, place))
        return found

    def deployments(self) -> Iterator[tuple[str, Object, Object]]:
        """Yield the name, the labels and the spec of each."""
        field(self.content, f"{_INSTALL}.deployments", list, self.place, required=True)
        for entry, place in self.entries(f"{_INSTALL}.deployments"):
            field(entry, "spec.template", dict, place, required=True)
            field(entry, "spec.template.metadata.annotations", dict, place)
            name = field(entry, "name", str, place, required=True)
            yield name, field(entry, "label", dict, place), entry["spec"]

    def _of_template(self, key: str, shape: type[T]) -> T:
        return field(
            self._template, f"metadata.{key}", shape, f"{self.place}{_SUGGESTED}-template: "
        )


def olm_owners(client: Client, obj: Object) -> Sequence[Object]:
    """Return the ClusterServiceVersions that own a live object."""
    return client.get_existing(
        Ref(owner["apiVersion"], owner["kind"], owner["name"], Ref.of(obj).namespace)
        for owner in dig(obj, "metadata", "ownerReferences", default=())
        if owner["kind"] == "ClusterServiceVersion"
    )
