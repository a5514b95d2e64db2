# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A manifest that sets only metadata says nothing about an object's content, and removes none."""

from __future__ import annotations

from .._rules.objects import NAMESPACE, SECRET, Object, Ref, dig
from .applyset import MEMBERSHIP, set_of
from .fields import METADATA, applied_by, as_tree, path_to, picked, sets

_HEADER = {"apiVersion", "kind", "metadata"}
_SAYS_NOTHING = {SECRET: {"type"}, NAMESPACE: {"spec"}}
ACCOUNT = ("", "ServiceAccount")


def sets_only_metadata(manifest: Object) -> bool:
    kind = Ref.of(manifest).group_kind
    if kind == ACCOUNT and set_of(manifest):
        return False  # Most accounts are whole with no more than a name.
    # What a template leaves of an empty loop. In a set it is the whole truth about the object.
    blank = {
        key
        for key, value in manifest.items()
        if value is None or (key == "stringData" and not value)
    }
    said = manifest.keys() - (() if set_of(manifest) else blank)
    return said <= _HEADER | _SAYS_NOTHING.get(kind, set())


def metadata_manager(manager: str) -> str:
    return f"{manager}-metadata"


def without_loss(manifest: Object, live: Object, manager: str) -> tuple[Object, str]:
    """Return what to apply for a manifest, and as which manager."""
    if not sets_only_metadata(manifest):
        return manifest, manager
    manifest = {key: value for key, value in manifest.items() if value not in (None, {})}
    held = applied_by(live, manager)
    content = [path for path in held if path[0] != METADATA and not sets(manifest, path)]
    if set_of(manifest):
        return (picked(live, as_tree(content)) if content else {}) | manifest, manager
    if not content and MEMBERSHIP not in held:
        return manifest, manager
    # Another task wrote the object. Under a name of its own, this one does not undo that one.
    return _added_up(manifest, live, metadata_manager(manager)), metadata_manager(manager)


def _added_up(manifest: Object, live: Object, manager: str) -> Object:
    """Any number of tasks share this manager, so a key goes only when one sets it to null."""
    held = applied_by(live, manager)
    metadata = dict(manifest["metadata"])
    for field in ("labels", "annotations"):
        present = dig(live, "metadata", field, default={})
        earlier = {k: v for k, v in present.items() if path_to("metadata", field, k) in held}
        both = earlier | dig(manifest, "metadata", field, default={})
        metadata[field] = {key: value for key, value in both.items() if value is not None}
    return {**manifest, "metadata": {k: v for k, v in metadata.items() if v != {}}}
