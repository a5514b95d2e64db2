"""How a kind's lists and maps are merged, as its OpenAPI schema says. Pure."""

from dataclasses import dataclass, field
from typing import Any, Self

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.objects import dig
from trimtab.model.objects import GVK, Object

_METADATA = {
    "properties": {
        "finalizers": {"x-kubernetes-list-type": "set"},
        "ownerReferences": {
            "x-kubernetes-list-type": "map",
            "x-kubernetes-list-map-keys": ["uid"],
            "items": {"x-kubernetes-map-type": "atomic"},
        },
    }
}


@dataclass(frozen=True)
class Schema:
    node: Object = field(default_factory=dict)
    named: Object = field(default_factory=dict)
    """What a `$ref` may point at."""

    @classmethod
    def published(cls, gvk: GVK, document: Object) -> Self | None:
        named = dig(document, "components", "schemas", default={})
        for node in named.values():
            if gvk._asdict() in node.get("x-kubernetes-group-version-kind", ()):
                return cls(node, named)
        return None

    @classmethod
    def custom(cls, node: Object) -> Self:
        return cls(node | {"properties": node.get("properties", {}) | {"metadata": _METADATA}})

    def child(self, key: str) -> "Schema":
        return self._at(dig(self.node, "properties", key) or self.node.get("additionalProperties"))

    @property
    def item(self) -> "Schema":
        return self._at(self.node.get("items"))

    def says(self, extension: str) -> Any:
        return self.node.get(f"x-kubernetes-{extension}")

    def _at(self, node: Any) -> "Schema":
        node = node if isinstance(node, dict) else {}
        reference = node.get("$ref") or (node.get("allOf") or [{}])[0].get("$ref", "")
        return Schema(self.named.get(reference.rpartition("/")[2], {}) | node, self.named)
