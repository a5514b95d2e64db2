# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Find what the cluster would delete along with an object: what it holds, and what it owns."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from .._kube.client import Client
from .._kube.parallel import in_parallel
from .._rules.conditions import condition
from .._rules.errors import ApiError, UnknownKindError
from .._rules.objects import CRD, NAMESPACE, Object, Ref, dig

CLAIM = ("", "PersistentVolumeClaim")
VOLUME = ("", "PersistentVolume")


@dataclass
class Found:
    """Objects with their metadata alone, and the kinds that the account could not list."""

    objects: list[Object] = field(default_factory=list)
    unseen: set[str] = field(default_factory=set)


def uid_of(obj: Object) -> str:
    return str(obj["metadata"]["uid"])


def defined_kind(crd: Object) -> tuple[str, str]:
    return dig(crd, "spec", "group"), dig(crd, "spec", "names", "kind")


def contains(obj: Object, ref: Ref) -> bool:
    """Say whether deleting a Namespace or a CRD would take the object at `ref` with it."""
    outer = Ref.of(obj)
    if outer.group_kind == NAMESPACE:
        return ref.namespace == outer.name
    return outer.group_kind == CRD and defined_kind(obj) == ref.group_kind


def inside(client: Client, outer: Object) -> Found:
    """Return the objects in a Namespace, or the resources of a CRD."""
    if Ref.of(outer).group_kind == CRD:
        served = client.find(*defined_kind(outer))
        if not served:  # No version is served, or discovery lags, though resources may be stored.
            is_established = condition(outer, "Established").get("status") == "True"
            return Found(unseen={defined_kind(outer)[1]} if is_established else set())
        return look(client, [(served.api_version, served.kind, "")])
    name = outer["metadata"]["name"]
    kinds = [each for each in client.catalogue() if each.namespaced and each.is_stored]
    return look(client, [(each.api_version, each.kind, name) for each in kinds])


def look(client: Client, scopes: Sequence[tuple[str, str, str]]) -> Found:
    """List each API version, kind and namespace. What is already being deleted is left out."""
    found = Found()

    def listed(scope: tuple[str, str, str]) -> Sequence[Object]:
        try:
            return client.list(*scope, metadata_only=True)
        except UnknownKindError:
            return ()
        except ApiError as error:
            if error.status != 404:
                found.unseen.add(scope[1])
            return ()

    for objects in in_parallel(listed, scopes):
        found.objects += [o for o in objects if not dig(o, "metadata", "deletionTimestamp")]
    return found


class Lineage:
    """Follows owner references upwards, as the garbage collector follows them down."""

    def __init__(self, client: Client, going: Iterable[Object], suspects: Iterable[Object]) -> None:
        """`suspects` take the blame where an owner cannot be read."""
        self._client = client
        self._going = {uid_of(obj): obj for obj in going}
        self._definitions = {
            defined_kind(obj): uid
            for uid, obj in self._going.items()
            if Ref.of(obj).group_kind == CRD
        }
        self._suspects = list(suspects)
        self._known: dict[str, set[str] | None] = {}

    def taken_by(self, obj: Object) -> set[str]:
        """Return the UIDs of the going objects that would make the collector delete this one."""
        namespace = Ref.of(obj).namespace
        owners = dig(obj, "metadata", "ownerReferences", default=())
        causes = [c for owner in owners if (c := self._causes(owner, namespace)) is not None]
        # An object lives for as long as one of its owners does.
        return set().union(*causes) if all(causes) else set()

    def _causes(self, owner: Object, namespace: str) -> set[str] | None:
        """Return None for an owner that is gone already."""
        uid = owner["uid"]
        if uid in self._going:
            return {uid}
        if uid not in self._known:
            self._known[uid] = set()  # Owners may form a ring.
            self._known[uid] = self._trace(owner, namespace)
        return self._known[uid]

    def _trace(self, owner: Object, namespace: str) -> set[str] | None:
        kind = owner["apiVersion"].rpartition("/")[0], owner["kind"]
        if kind in self._definitions:
            return {self._definitions[kind]}
        if not (served := self._client.find(*kind)):
            return set()
        try:
            live = self._client.get(Ref(served.api_version, served.kind, owner["name"], namespace))
        except ApiError:
            return {uid_of(o) for o in self._suspects if Ref.of(o).namespace in ("", namespace)}
        return self.taken_by(live) if live and uid_of(live) == owner["uid"] else None
