# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The one rule for every deletion: an object stays if it, or what would go with it, may be missed.

A doubt, such as a kind that the account cannot list, is settled in favour of the data.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from .._kube.client import Client
from .._rules.objects import CRD, NAMESPACE, SECRET, Object, Ref, dig, some_of
from .._rules.phases import Phase, phase_of
from .applyset import set_in_use
from .contents import CLAIM, VOLUME, Lineage, contains, inside, look, uid_of

PROTECTED = {
    CRD: "apiextensions.k8s.io/v1",
    NAMESPACE: "v1",
    VOLUME: "v1",
    CLAIM: "v1",
}

_KEEP_MARKS = {
    "helm.sh/resource-policy": {"keep"},
    "argocd.argoproj.io/sync-options": {
        "prune=false",
        "delete=false",
        "prune=confirm",
        "delete=confirm",
    },
    "kustomize.toolkit.fluxcd.io/prune": {"disabled"},
}
_CLAIMS = (CLAIM[1], "VolumeSnapshot")
# What Kubernetes and OpenShift put into every namespace, and what running programs leave there.
_BYPRODUCTS = {"Endpoints", "EndpointSlice", "Event", "Lease"}
_FURNITURE = {
    "ConfigMap": {"kube-root-ca.crt", "openshift-service-ca.crt", "istio-ca-root-cert"},
    "ServiceAccount": {"default", "builder", "deployer"},
    "RoleBinding": {"system:deployers", "system:image-builders", "system:image-pullers"},
}
_OWN_NO_STORAGE = ("ServiceMonitor", "PodMonitor", "PrometheusRule", "Route", "HTTPRoute")


@dataclass(frozen=True)
class Kept:
    """An object that stays, and those inside or below it for whose sake it does."""

    ref: Ref
    reason: str
    holds: tuple[Ref, ...] = ()

    def as_result(self) -> dict[str, Any]:
        return {**self.ref.as_result(), "reason": self.reason}

    def __str__(self) -> str:
        return f"{self.ref}: {self.reason}"


class DeletionRule:
    """`allowed` are the kinds in `allow_deleting`. `own_set` is the id of the task's set."""

    def __init__(self, client: Client, allowed: Collection[str] = (), own_set: str = "") -> None:
        self._client, self._allowed, self._own_set = client, allowed, own_set
        self._cluster_scoped: dict[tuple[str, str], bool] = {}
        self.gone: set[str] = set()
        """The UIDs of what this task has deleted, or in check mode would have."""

    def divide(
        self,
        objects: Sequence[Object],
        *,
        named: Collection[Ref] = (),
        staying: Collection[Ref] = (),
    ) -> tuple[list[Object], list[Kept]]:
        """Return the objects that may go, and the others.

        Those `named` were asked for one by one. `staying` must outlive the deletion.
        """
        going = {uid_of(obj): obj for obj in objects}
        named, kept = set(named), []
        spared: list[Object] = []

        def keep(verdicts: dict[str, Kept | None]) -> None:
            for uid, verdict in verdicts.items():
                if verdict:
                    kept.append(verdict)
                    spared.append(going.pop(uid))

        keep({uid: self._for_itself(obj, named) for uid, obj in going.items()})
        keep(self._for_what_they_own(going, spared, named, staying))
        for kind in (CRD, NAMESPACE):
            needed = [*staying, *map(Ref.of, spared)]
            outers = {uid: obj for uid, obj in going.items() if Ref.of(obj).group_kind == kind}
            keep({u: self._for_what_it_holds(o, going, needed, named) for u, o in outers.items()})
        if any(Ref.of(obj).group_kind in (CRD, NAMESPACE) for obj in spared):
            keep(self._for_what_they_own(going, spared, named, staying))
        return list(going.values()), kept

    def _for_itself(self, obj: Object, named: Collection[Ref]) -> Kept | None:
        ref = Ref.of(obj)
        if mark := _keep_mark(obj):
            return Kept(ref, f"it is marked {mark}. To have it deleted, remove that")
        if self._is_protected(ref) and ref not in named:
            return Kept(ref, f"it may hold data. {_allow(ref.kind)}")
        return None

    def _is_protected(self, ref: Ref) -> bool:
        return ref.group_kind in PROTECTED and ref.kind not in self._allowed

    def _for_what_they_own(
        self,
        going: dict[str, Object],
        spared: Sequence[Object],
        named: Collection[Ref],
        staying: Collection[Ref],
    ) -> dict[str, Kept | None]:
        found = look(self._client, sorted(set(_scopes_below(going.values(), staying))))
        wanted = {ref.identity for ref in staying}
        suspects = [obj for obj in going.values() if _may_own_claims(obj)]
        lineage = Lineage(self._client, going.values(), suspects)
        precious = [
            obj
            for obj in found.objects
            if uid_of(obj) not in going and uid_of(obj) not in self.gone and not _is_scratch(obj)
            if self._is_protected(ref := Ref.of(obj)) or _keep_mark(obj) or ref.identity in wanted
        ]
        owned: dict[str, dict[Ref, Object]] = {}
        for obj in (*precious, *spared):
            for uid in lineage.taken_by(obj):
                owned.setdefault(uid, {})[Ref.of(obj)] = obj
        verdicts: dict[str, Kept | None] = {}
        if CLAIM[1] in found.unseen and CLAIM[1] not in self._allowed:
            reason = f"it may own claims, which the account cannot list. {_allow(CLAIM[1])}"
            verdicts = {
                uid_of(obj): Kept(Ref.of(obj), reason)
                for obj in suspects
                if obj["kind"] == "StatefulSet" or Ref.of(obj) not in named
            }
        for uid, objects in owned.items():
            if held := tuple(ref for ref in objects if ref.identity in wanted):
                reason = f"it owns {some_of(held)}, which must stay. Remove that ownerReference"
                verdicts[uid] = Kept(Ref.of(going[uid]), reason, held)
            else:
                verdicts[uid] = _taking(going[uid], list(objects.values()))
        return verdicts

    def _for_what_it_holds(
        self, outer: Object, going: Collection[str], needed: Sequence[Ref], named: Collection[Ref]
    ) -> Kept | None:
        ref = Ref.of(outer)
        if dig(outer, "metadata", "deletionTimestamp"):
            return None
        if held := tuple(each for each in needed if contains(outer, each)):
            return Kept(ref, f"deleting it would delete {some_of(held)}, which must stay", held)
        found = inside(self._client, outer)
        others = [o for o in found.objects if uid_of(o) not in going and uid_of(o) not in self.gone]
        # What has an owner in here is judged by that, unless it is a claim.
        roots = [obj for obj in others if self._is_a_root(obj, going)]
        claims = [obj for obj in others if obj["kind"] in _CLAIMS and not _is_scratch(obj)]
        is_allowed = ref.kind in self._allowed
        if marked := [obj for obj in (*roots, *claims) if _keep_mark(obj)]:
            return _taking(outer, marked)
        if ref.group_kind == NAMESPACE:
            if CLAIM[1] not in self._allowed:
                if claims:
                    return _taking(outer, claims, ref.kind, CLAIM[1])
                if CLAIM[1] in found.unseen:
                    return _blind(ref, [CLAIM[1]], ref.kind, CLAIM[1])
            tenants = tuple(Ref.of(obj) for obj in roots if self._is_another_installation(obj))
            if tenants and not (is_allowed and ref in named):
                reason = f"another installation uses it, with {some_of(tenants)}. Remove that first"
                return Kept(ref, reason, tenants)
            others = [obj for obj in roots if not self._is_furniture(obj)]
        if others and not is_allowed:
            return _taking(outer, others, ref.kind)
        return (
            _blind(ref, sorted(found.unseen), ref.kind) if found.unseen and not is_allowed else None
        )

    def _is_a_root(self, obj: Object, going: Collection[str]) -> bool:
        owners = dig(obj, "metadata", "ownerReferences", default=())
        return not owners or any(
            self._is_cluster_scoped(owner["apiVersion"], owner["kind"])
            for owner in owners
            if owner["uid"] not in going and owner["uid"] not in self.gone
        )

    def _is_cluster_scoped(self, api_version: str, kind: str) -> bool:
        kind_of = api_version.rpartition("/")[0], kind
        if kind_of not in self._cluster_scoped:
            served = self._client.find(*kind_of)
            self._cluster_scoped[kind_of] = bool(served and not served.namespaced)
        return self._cluster_scoped[kind_of]

    def _is_another_installation(self, obj: Object) -> bool:
        if self._is_furniture(obj):
            return False
        is_helms = obj["kind"] == SECRET[1] and dig(obj, "metadata", "labels", "owner") == "helm"
        return is_helms or set_in_use(obj) not in ("", self._own_set)

    def _is_furniture(self, obj: Object) -> bool:
        ref = Ref.of(obj)
        return (
            ref.kind in _BYPRODUCTS
            or ref.name in _FURNITURE.get(ref.kind, ())
            or bool(dig(obj, "metadata", "annotations", "kubernetes.io/service-account.uid"))
            or (bool(self._own_set) and set_in_use(obj) == self._own_set)
        )


def _scopes_below(
    owners: Collection[Object], staying: Collection[Ref]
) -> Iterator[tuple[str, str, str]]:
    """Yield the API versions, kinds and namespaces in which owners may have what must not go."""
    namespaces = {Ref.of(obj).namespace for obj in owners}
    if "" in namespaces:
        yield from ((version, kind, "") for (_group, kind), version in PROTECTED.items())
    # An account may see these in its own namespaces only.
    for kind in (CLAIM[1], SECRET[1], "ConfigMap"):
        yield from (("v1", kind, namespace) for namespace in namespaces - {""})
    for ref in staying:
        if namespaces & {"", ref.namespace}:
            yield ref.api_version, ref.kind, ref.namespace


def _keep_mark(obj: Object) -> str:
    for field in ("annotations", "labels"):  # Flux reads both.
        for key, values in _KEEP_MARKS.items():
            given = str(dig(obj, "metadata", field, key, default=""))
            if values & {word.strip().lower() for word in given.split(",")}:
                return f"{key}: {given}"
    return ""


def _may_own_claims(obj: Object) -> bool:
    if obj["kind"] == "StatefulSet":
        policy = dig(obj, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
        return bool(policy == "Delete")
    return phase_of(Ref.of(obj)) is Phase.CUSTOM_RESOURCES and obj["kind"] not in _OWN_NO_STORAGE


def _is_scratch(obj: Object) -> bool:
    """An ephemeral volume's claim is named after its pod, and meant to go with it."""
    return any(
        owner["kind"] == "Pod" and obj["metadata"]["name"].startswith(f"{owner['name']}-")
        for owner in dig(obj, "metadata", "ownerReferences", default=())
    )


def _taking(obj: Object, lost: Sequence[Object], *kinds: str) -> Kept:
    refs = tuple(map(Ref.of, lost))
    mark = next(filter(None, map(_keep_mark, lost)), "")
    remedy = _allow(*(kinds or sorted({ref.kind for ref in refs})))
    ending = f", marked {mark}" if mark else f". {remedy}"
    return Kept(Ref.of(obj), f"deleting it would delete {some_of(refs)}{ending}", refs)


def _blind(ref: Ref, unseen: Sequence[str], *kinds: str) -> Kept:
    return Kept(ref, f"the account cannot list what it holds ({some_of(unseen)}). {_allow(*kinds)}")


def _allow(*kinds: str) -> str:
    return f"To have it deleted, set allow_deleting: [{', '.join(kinds)}]"
