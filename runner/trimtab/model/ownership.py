"""How an object names the resource that it was made for, and which objects get that name.

A reference means garbage collection, so a doubt is settled in favour of the data. Where there can
or must be no reference, a pair of annotations has the object watched all the same.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from trimtab.model.objects import GVK, Key, Object, annotations, is_deleting, uid

OWNER_NAME = "operator-sdk/primary-resource"
OWNER_TYPE = "operator-sdk/primary-resource-type"

_MOST_OWNERS = 1000  # ten times as many would not fit in an object
_HOLDING_DATA = (
    "CustomResourceDefinition.apiextensions.k8s.io",
    "Namespace",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "VolumeSnapshot.snapshot.storage.k8s.io",
    "VolumeSnapshotContent.snapshot.storage.k8s.io",
)


class Claim(NamedTuple):
    group_kind: str
    namespace: str
    """For an owner reference, the object's own: the owner is there, or is cluster-scoped."""
    name: str
    annotated: bool


def claims_on(obj: Mapping[str, Any]) -> Iterator[Claim]:
    for reference in references(obj):
        namespace = obj["metadata"].get("namespace", "")
        yield Claim(_kind_of(reference), namespace, reference["name"], annotated=False)
    noted = annotations(obj)
    if OWNER_NAME in noted and OWNER_TYPE in noted:
        namespace, _, name = noted[OWNER_NAME].rpartition("/")
        yield Claim(noted[OWNER_TYPE], namespace, name, annotated=True)


def holds_data(gvk: GVK, obj: Mapping[str, Any]) -> bool:
    """So does whatever a chart says is to outlive its release, such as a database's password."""
    is_to_be_kept = annotations(obj).get("helm.sh/resource-policy") == "keep"
    return is_to_be_kept or gvk.group_kind in _HOLDING_DATA


@dataclass(frozen=True)
class Owner:
    """A resource, and the rules for what its run writes. Each rule returns metadata to add."""

    key: Key
    resource: Object
    kinds: Collection[str]
    """The kinds that this operator watches. A reference to any of them is one of ours."""

    @property
    def reference(self) -> Object:
        gvk, name = self.key.gvk, self.key.name
        return {"apiVersion": gvk.api_version, "kind": gvk.kind, "name": name, "uid": self.uid}

    @property
    def annotations(self) -> dict[str, str]:
        key = self.key
        return {OWNER_NAME: f"{key.namespace}/{key.name}", OWNER_TYPE: key.gvk.group_kind}

    @property
    def uid(self) -> str:
        return uid(self.resource)

    def can_reference(self, key: Key) -> bool:
        return self.key.namespace in ("", key.namespace)

    def ours_on(self, obj: Mapping[str, Any]) -> list[Object]:
        return [each for each in references(obj) if _kind_of(each) in self.kinds]

    def for_new(self, key: Key, sent: Object, *, collectable: bool) -> Object:
        """An object that must not be collected with the resource is only marked for watching."""
        if self._is_on(sent):
            return {}
        if collectable and self.can_reference(key):
            return {"ownerReferences": [self.reference]}
        return {"annotations": self.annotations}

    def for_replacement(self, key: Key, sent: Object, live: Object) -> Object:
        """Keep what a replace would drop by mere omission."""
        # With its UID, it is the object as it was read: what is missing was taken out.
        if "ownerReferences" in sent["metadata"] or uid(sent):
            return {}
        additions: Object = {}
        # ansible-operator drops a claim's owner here, and roles' data may survive by that alone.
        if key.gvk.group_kind != "PersistentVolumeClaim" and self.ours_on(live):
            additions["ownerReferences"] = references(live)  # ours alone would end it sooner
        noted = annotations(live)
        if noted.get(OWNER_TYPE) in self.kinds and OWNER_NAME not in annotations(sent):
            additions["annotations"] = {k: noted[k] for k in (OWNER_NAME, OWNER_TYPE) if k in noted}
        return additions

    def may_share(self, key: Key, live: Object) -> bool:
        """Say whether this resource becomes a further owner of the object, if it keeps it."""
        if not self.ours_on(live) or self._is_on(live) or not self.can_reference(key):
            return False
        if is_deleting(live) or is_deleting(self.resource) or len(references(live)) >= _MOST_OWNERS:
            return False
        # It may be this very resource, or one above it. Owners in a circle are never collected.
        return not (key.gvk.group_kind in self.kinds and references(self.resource))

    def may_need(self, key: Key, live: Object) -> bool:
        """Say whether a mere read must count as keeping it.

        A role may create its claim only if there is none. So may this one, if a resource of the
        same kind has made the claim.
        """
        kinds = {_kind_of(each) for each in references(live)}
        return holds_data(key.gvk, live) and self.key.gvk.group_kind in kinds

    def _is_on(self, obj: Object) -> bool:
        return any(each.get("uid") == self.uid for each in references(obj))


def references(obj: Mapping[str, Any]) -> list[Object]:
    return obj["metadata"].get("ownerReferences") or []


def renounces_owners(sent: Object) -> bool:
    return "ownerReferences" in sent["metadata"] and not references(sent)


def restates(patch: Object, live: Object) -> bool:
    """Tell a patch that says what an object is from one that only labels or scales it."""
    if "kind" not in patch or "ownerReferences" in patch["metadata"]:
        return False
    if not isinstance(spec := live.get("spec"), dict) or live["kind"] == "Namespace":
        content = {"data", "stringData", "binaryData", "rules", "subjects"}
        return bool(content & patch.keys()) or not content & live.keys()
    if not isinstance(sent := patch.get("spec"), dict) or sent.keys() <= {"replicas"} < spec.keys():
        return False
    return "template" not in spec or "selector" in sent or live["kind"] == "Job"


def _kind_of(reference: Mapping[str, Any]) -> str:
    return GVK.parse(reference["apiVersion"], reference["kind"]).group_kind
