# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Refuse a new version of a CRD that would lose what the cluster has stored under the old one.

The server accepts a schema that drops a field, and then prunes the field from each resource.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any

from .._kube.client import Client
from .._rules import schemas
from .._rules.errors import ApiError
from .._rules.objects import Manifest, Object, Ref, dig, some_of
from .._rules.schemas import ANYTHING, HEADER
from .fields import as_applied


def dropped_versions(manifest: Manifest, live: Object) -> Iterator[str]:
    offered = _schemas(manifest.content)
    for stored in dig(live, "status", "storedVersions", default=()):
        if stored not in offered:
            yield (
                f"{manifest}: spec.versions: drops {stored}, in which the cluster has stored "
                f"objects. Keep {stored} until they are rewritten in a newer version and it is "
                "removed from the CRD's status.storedVersions"
            )


def dropped_fields(
    client: Client, crd: Manifest, live: Object, rewritten: Collection[Manifest], manager: str
) -> Iterator[str]:
    """Yield a refusal for each field in use. What `manager` is about to rewrite is not in use."""
    wanted = {manifest.ref.identity: manifest.content for manifest in rewritten}
    users: dict[str, dict[Ref, None]] = {}
    for version, old, new in _narrowed(live, crd.content):
        api_version = f"{live['spec']['group']}/{version}"
        try:
            stored = client.list(api_version, live["spec"]["names"]["kind"])
        except ApiError as error:
            fields = some_of(sorted(schemas.gaps(old, new)))
            yield f"{crd}: drops {fields}, and the resources cannot be checked for it: {error}"
            return
        for obj in stored:
            ref = Ref.of(obj)
            after = (
                as_applied(obj, wanted[ref.identity], manager) if ref.identity in wanted else obj
            )
            body = {key: value for key, value in after.items() if key not in HEADER}
            for field in _pruned(body, old, new, ""):
                users.setdefault(field, {})[ref] = None
    for field, refs in sorted(users.items()):
        loss = f"{crd}: drops the field {field}, which is set in {some_of(list(refs))}"
        if field.partition(".")[0] == "status":  # Only the old operator could stop writing it.
            client.warnings[loss] = None
        else:
            yield f"{loss}. The values would be lost. Keep the field, or first remove it there"


def _schemas(crd: Object) -> dict[str, Object]:
    versions = dig(crd, "spec", "versions")
    return {
        str(dig(version, "name")): dig(version, "schema", "openAPIV3Schema", default=ANYTHING)
        for version in (versions if isinstance(versions, list) else ())
    }


def _narrowed(live: Object, wanted: Object) -> Iterator[tuple[str, Object, Object]]:
    """Yield a version that is served today, its schema, and a narrower one that it will pass."""
    old, new = _schemas(live), _schemas(wanted)
    served = [version["name"] for version in live["spec"]["versions"] if version["served"]]
    pairs = [(name, name) for name in served if name in new]
    if dig(wanted, "spec", "conversion", "strategy") != "Webhook":
        # Nothing converts, so a resource is stored as it is, less what that version lacks.
        stored_as = [each["name"] for each in wanted["spec"]["versions"] if each.get("storage")]
        pairs += [(name, stored) for name in served for stored in stored_as if name != stored]
    for before, after in pairs:
        if any(schemas.gaps(old[before], new[after])):
            yield before, old[before], new[after]


def _pruned(value: Any, old: Object, new: Object, path: str) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _pruned(item, schemas.item(old), schemas.item(new), f"{path}[]")
    elif isinstance(value, dict) and new is not ANYTHING:
        for key, item in value.items():
            field, before = f"{path}.{key}".lstrip("."), schemas.child(old, key) or {}
            if (after := schemas.child(new, key)) is not None:
                yield from _pruned(item, before, after, field)
            elif not _is_default(item, before):
                yield field


def _is_default(value: Any, schema: Object) -> bool:
    """Nobody chose such a value, and nobody could remove it."""
    if "default" not in schema:
        return False
    if isinstance(value, dict) and isinstance(chosen := schema["default"], dict):
        return all(
            chosen.get(key) == item or _is_default(item, schemas.child(schema, key) or {})
            for key, item in value.items()
        )
    return bool(value == schema["default"])
