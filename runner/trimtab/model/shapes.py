"""Where a kind's schema has fields, whose names are its own, and maps, whose keys are data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from trimtab.model.objects import GVK


@dataclass(eq=False)
class Shape:
    """With no parts, it stands for a value of which nothing is known."""

    fields: dict[str, "Shape"] = field(default_factory=dict)
    entries: "Shape | None" = None
    """For a map, the shape of its values."""
    items: "Shape | None" = None

    def is_entry(self, key: str) -> bool:
        return self.entries is not None and key not in self.fields

    def at(self, key: str) -> "Shape":
        return self.fields.get(key) or self.entries or UNKNOWN


UNKNOWN = Shape()


def shape_of(gvk: GVK, document: Mapping[str, Any]) -> Shape | None:
    """Read a kind from an OpenAPI v3 document, or give None if it is not there."""
    schemas = document.get("components", {}).get("schemas", {})
    wanted = {"group": gvk.group, "version": gvk.version, "kind": gvk.kind}
    for schema in schemas.values():
        if wanted in schema.get("x-kubernetes-group-version-kind", ()):
            return shape_of_schema(schema, schemas)
    return None


def shape_of_schema(root: Mapping[str, Any], schemas: Mapping[str, Any] | None = None) -> Shape:
    """`schemas` are those that a reference may name."""
    named: dict[str, Shape] = {}

    def read(schema: Mapping[str, Any]) -> Shape:
        # A reference that has a description or a default is wrapped in an allOf.
        for part in (schema, *schema.get("allOf", ())):
            if name := part.get("$ref", "").rpartition("/")[2]:
                if name not in named:
                    named[name] = Shape()  # before its parts, which may lead back to it
                    fill(named[name], (schemas or {}).get(name, {}))
                return named[name]
        return fill(Shape(), schema)

    def fill(shape: Shape, schema: Mapping[str, Any]) -> Shape:
        shape.fields = {key: read(each) for key, each in schema.get("properties", {}).items()}
        if (entries := schema.get("additionalProperties", False)) is not False:
            shape.entries = UNKNOWN if entries is True else read(entries)
        if isinstance(items := schema.get("items"), dict):
            shape.items = read(items)
        return shape

    return read(root)
