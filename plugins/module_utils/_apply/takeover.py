# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Take an object over from the tool that installed it.

An apply removes only what its own manager set before. So the old tool's fields are first recorded
as ours, in a write that changes nothing else, and the apply then removes those that the manifest
lacks. Controllers' fields and people's edits are left alone, as `kubectl apply` leaves them.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from .._rules.objects import NAMESPACE, Object, Ref, dig
from .._rules.workloads import pod_spec
from .applyset import set_of
from .fields import (
    METADATA,
    Holding,
    Path,
    applied_by,
    as_tree,
    holdings,
    is_below,
    merged,
    path_to,
    sets,
)
from .parts import ACCOUNT, sets_only_metadata

_INSTALLERS = re.compile(
    "kubectl(-client-side-apply|-last-applied)?|before-first-apply|helm[234]?(.exe)?"
    "|terraform-provider-helm.*"
)
# kubernetes.core goes by its client library's name, and so does many a controller in Python.
_PERHAPS_INSTALLERS = ("OpenAPI-Generator", "Swagger-Codegen", "ansible")
# `kubectl apply` removes nothing that these wrote, so it takes force_conflicts.
_CREATORS = ("kubectl-create", "kubectl-replace")
# Whoever put them there, something depends on them.
_NEVER_TAKEN = (path_to("metadata", "finalizers"), path_to("metadata", "ownerReferences"))


def stands_alone(manifest: Object) -> bool:
    """Say whether a manifest has all that a new workload or Service must have."""
    ref, spec = Ref.of(manifest), dig(manifest, "spec")
    if ref.group_kind == ("", "Service"):
        return bool(
            dig(spec, "ports") or dig(spec, "externalName") or dig(spec, "clusterIP") == "None"
        )
    pod = pod_spec(manifest)
    containers = dig(pod, "containers")
    if not isinstance(containers, list) or not containers:
        return False
    needs = {
        "apps": [dig(spec, "selector"), dig(spec, "template", "metadata", "labels")],
        "batch": [dig(pod, "restartPolicy"), ref.kind == "Job" or dig(spec, "schedule")],
    }
    return all(needs.get(ref.group_kind[0], ())) and all(dig(c, "image") for c in containers)


def only_labels(manifest: Object, live: Object | None) -> bool:
    """Say whether a manifest only adds metadata to an object that someone else made and filled."""
    if not live or set_of(live) or sets_only_metadata(live) or not sets_only_metadata(manifest):
        return False
    written = [each for each in holdings(live) if not each.entry.get("subresource")]
    # A vendor's empty Secret, which its controller has filled, is the vendor's all the same.
    return Ref.of(manifest).group_kind not in (NAMESPACE, ACCOUNT) and not any(
        _INSTALLERS.fullmatch(each.manager) and not _holds_content(each) for each in written
    )


def _holds_content(holding: Holding) -> bool:
    return any(path[0] not in (METADATA, "f:type") for path in holding.paths)


@dataclass(frozen=True)
class Handover:
    """What changes hands before `manifest` is applied by `manager`."""

    manifest: Object
    manager: str
    force: bool
    is_whole: bool
    claimed: tuple[Path, ...] = ()
    """Fields that must go, whoever holds them."""
    released: tuple[Path, ...] = ()
    """Fields that keep their value, though the manifest has dropped them."""
    ousted: Collection[str] = ()
    """Managers that are known to have installed it, whatever their names."""

    def moves_anything(self, live: Object) -> bool:
        return self._divide(live)[0] != self._held_before(live)

    def would_remove(self, live: Object, path: Path) -> bool:
        return path in self._divide(live)[0]

    def managed_fields(self, live: Object) -> list[Object]:
        ours, others = self._divide(live)
        own = {
            "manager": self.manager,
            "operation": "Apply",
            "apiVersion": self.manifest["apiVersion"],
            "fieldsType": "FieldsV1",
        }
        entries = [(own, ours), *((holding.entry, paths) for holding, paths in others)]
        return [{**entry, "fieldsV1": as_tree(paths)} for entry, paths in entries if paths]

    def outcome(self, live: Object, base: Object) -> Object:
        """Foretell the object after the handover and the apply, from it or from a dry run."""
        ours, others = self._divide(live)
        if base is not live:  # It has the manifest's new items, which only its record can name.
            ours |= {p for p in applied_by(base, self.manager) if sets(self.manifest, p)}
        theirs = as_tree(path for _holding, paths in others for path in paths)
        result: Object = merged(base, self.manifest, as_tree(ours), theirs)
        return result

    def _held_before(self, live: Object) -> set[Path]:
        return {path for each in holdings(live) if self._is_ours(each) for path in each.paths}

    def _divide(self, live: Object) -> tuple[set[Path], list[tuple[Holding, set[Path]]]]:
        """Return the fields that will be ours, and what each other manager keeps."""
        ours = self._held_before(live)
        is_first_contact, others = not ours, []
        for holding in holdings(live):
            if not self._is_ours(holding):
                taken = {path for path in holding.paths if is_below(path, self.claimed)}
                if self.is_whole and self._installed(holding, is_first_contact):
                    taken |= set(self._takeable(holding.paths))
                ours |= taken
                others.append((holding, set(holding.paths - taken)))
        return {p for p in (*ours, *self.claimed) if not is_below(p, self.released)}, others

    def _is_ours(self, holding: Holding) -> bool:
        return holding.is_applied and holding.manager == self.manager

    def _installed(self, holding: Holding, is_first_contact: bool) -> bool:
        if holding.entry.get("subresource") or holding.manager.startswith("trimtab"):
            return False
        if _INSTALLERS.fullmatch(holding.manager) or holding.manager in self.ousted:
            return True
        if holding.manager in _CREATORS:
            return self.force
        # Server-side apply goes by any name that its user chose.
        is_forced_out = self.force and is_first_contact and holding.is_applied
        return (holding.manager in _PERHAPS_INSTALLERS or is_forced_out) and self._overlaps(holding)

    def _overlaps(self, holding: Holding) -> bool:
        """Tell one who wrote the object from one who added something to it."""
        is_bare = sets_only_metadata(self.manifest)
        return any(
            (is_bare or path[0] != METADATA) and not _is_a_key(path) and sets(self.manifest, path)
            for path in holding.paths
        )

    def _takeable(self, paths: Iterable[Path]) -> Iterable[Path]:
        paths = [path for path in paths if not is_below(path, _NEVER_TAKEN)]
        if Ref.of(self.manifest).group_kind == NAMESPACE:  # Its labels may guard other tenants.
            return [path for path in paths if len(path) > 2 and sets(self.manifest, path)]
        if sets_only_metadata(self.manifest):
            return [path for path in paths if path[0] == METADATA]
        return paths


def _is_a_key(path: Path) -> bool:
    """Say whether a path only picks an item of a list, as anyone must who sets a part of it."""
    if path[-1].startswith("k:"):
        return True
    return len(path) > 1 and path[-2].startswith("k:") and f'"{path[-1][2:]}":' in path[-2]
