"""How an object names the resource that it was made for.

An owner reference cannot cross namespaces, so there a pair of annotations stands in for it.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from trimtab.model.objects import GVK, Key, Object, annotations

OWNER_NAME = "operator-sdk/primary-resource"
OWNER_TYPE = "operator-sdk/primary-resource-type"


class Claim(NamedTuple):
    group_kind: str
    namespace: str
    """For an owner reference, the object's own: the owner is there, or is cluster-scoped."""
    name: str
    annotated: bool


def claims_on(obj: Mapping[str, Any]) -> Iterator[Claim]:
    metadata = obj["metadata"]
    for reference in metadata.get("ownerReferences") or ():
        kind = GVK.parse(reference["apiVersion"], reference["kind"]).group_kind
        yield Claim(kind, metadata.get("namespace", ""), reference["name"], annotated=False)
    noted = annotations(obj)
    if OWNER_NAME in noted and OWNER_TYPE in noted:
        namespace, _, name = noted[OWNER_NAME].rpartition("/")
        yield Claim(noted[OWNER_TYPE], namespace, name, annotated=True)


def can_reference(owner: Key, namespace: str) -> bool:
    return owner.namespace in ("", namespace)


def owner_metadata(metadata: Mapping[str, Any], namespace: str, owner: Key, uid: str) -> Object:
    """Return the metadata fields that give a new object in `namespace` its owner."""
    if not can_reference(owner, namespace):
        noted = {OWNER_NAME: f"{owner.namespace}/{owner.name}", OWNER_TYPE: owner.gvk.group_kind}
        return {"annotations": {**(metadata.get("annotations") or {}), **noted}}
    references = list(metadata.get("ownerReferences") or ())
    if not any(reference.get("uid") == uid for reference in references):
        gvk = owner.gvk
        references.append(
            {"apiVersion": gvk.api_version, "kind": gvk.kind, "name": owner.name, "uid": uid}
        )
    return {"ownerReferences": references}
