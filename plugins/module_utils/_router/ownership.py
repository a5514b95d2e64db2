# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which objects are a router's own, and so may be written and deleted."""

from __future__ import annotations

from collections.abc import Sequence

from .._apply.fields import applied_by, holdings, path_to
from .._kube.client import Client
from .._rules.objects import Object, Ref, dig
from .model import FIELD_MANAGER, HOME, Router, is_managed


def is_own(obj: Object, name: str, namespace: str) -> bool:
    """Two routers can want one name: a class in two namespaces, or the Service `a-stats`."""
    labels = dig(obj, "metadata", "labels", default={})
    is_anothers = obj["kind"] == "Service" and labels.get("router", name) != name
    is_applied = is_managed(obj) or applied_by(obj, FIELD_MANAGER)  # An edit may drop the label.
    return bool(is_applied) and not is_anothers and labels.get(HOME, namespace) == namespace


def own_objects(client: Client, refs: Sequence[Ref], name: str, namespace: str) -> list[Object]:
    return [obj for obj in client.get_existing(refs) if is_own(obj, name, namespace)]


def trespasses(router: Router, existing: Sequence[Object], *, force: bool) -> list[str]:
    """Name the objects that a write would take from someone else, for removal to delete later."""
    return [
        f"{Ref.of(obj)} belongs to another router. Give one of the two another name"
        if is_managed(obj)
        else f"{Ref.of(obj)} is someone else's. Give the router another name, delete that "
        "object, or take it over with force_conflicts"
        for obj in existing
        if not is_own(obj, router.name, router.namespace) and (is_managed(obj) or not force)
    ]


def was_taken_over(secret: Object, role: Object | None) -> bool:
    """Say whether someone else made a Secret that now has our label.

    Its maker still holds its type, unless that was kubectl's apply, whose fields pass to us. Then
    its age shows it: a router's ClusterRole is made before its Secrets.
    """
    made_with = {path_to("type"), path_to("data")}
    others = (each for each in holdings(secret) if each.manager != FIELD_MANAGER)
    born = [dig(each, "metadata", "creationTimestamp", default="") for each in (secret, role)]
    return born[0] < born[1] or any(
        (each.is_applied and path_to("data", key) in each.paths) or made_with & each.paths
        for each in others
        for key in secret.get("data") or ()
    )
