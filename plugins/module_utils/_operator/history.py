# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What an operator's record remembers from run to run: what is installed, good or half done.

It is one annotation, so each step is one write. A revision is named there before its Secrets are
made and until they are deleted, so a run that is killed leaves nothing that the next cannot find.
"""

from __future__ import annotations

import json
from collections.abc import Collection
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

from .._apply.applyset import ApplySet
from .._apply.deletion import PROTECTED
from .._manifests.release import Release
from .._rules.errors import ApiError, Error, InputError, UnreachableError
from .._rules.objects import Object, Ref, dig
from .._task.task import Task
from .revisions import Revision, Store, pack

_HISTORY, _VERSION = "trimtab/history", "trimtab/version"
_FIELD_MANAGER = "trimtab-history"
_ROLES = ("installed", "good", "pending")


@dataclass(frozen=True)
class State:
    installed: Revision | None = None
    """The last that was written whole, and whose hooks succeeded."""
    good: Revision | None = None
    """The last that was also seen to be ready."""
    pending: Revision | None = None
    """Begun since, and not finished."""
    adopted: list[str] = field(default_factory=list)
    """The UIDs of what `pending` found and did not make, which a rollback must leave."""
    helm_releases: list[str] = field(default_factory=list)
    """Each `namespace/name` that is being taken over."""
    is_older: bool = False
    """It was installed before histories were kept."""
    olm_objects: list[Object] = field(default_factory=list)
    """What OLM has of an operator that is being taken over."""
    is_leaving: bool = False
    """Removal has begun, and is past its first hooks."""
    stored: list[Revision] = field(default_factory=list)
    """All that may have Secrets."""


class History:
    """Writes only under the set's lock, and never in check mode."""

    def __init__(self, task: Task, apply_set: ApplySet) -> None:
        self._task, self._apply_set = task, apply_set
        self.record = record = apply_set.ref
        self._store = Store(task.client, record)
        self._releases: dict[str, Release | None] = {}
        text = dig(task.client.get(record), "metadata", "annotations", _HISTORY)
        try:
            self.state = _parsed(json.loads(text)) if text else State(is_older=self.has_members)
        except (ValueError, TypeError, KeyError):
            raise InputError(
                f"{record}: the annotation {_HISTORY} is damaged. Remove it to start a new history"
            ) from None

    @property
    def is_installed(self) -> bool:
        return bool(self.state.installed or self.state.is_older) and not self.state.is_leaving

    @cached_property
    def has_members(self) -> bool:
        """Whether the set held more than the kinds that outlive a removal."""
        return any(Ref.of(obj).group_kind not in PROTECTED for obj in self._apply_set.members())

    @cached_property
    def refusal(self) -> ApiError | None:
        """Why this account cannot store a release, if it cannot."""
        return self._store.refusal()

    def release(self, revision: Revision | None) -> Release | None:
        """Return a release that was stored and can still be read."""
        if not revision or not revision.parts:
            return None
        if revision.id not in self._releases:
            try:
                self._releases[revision.id] = self._store.read(revision)
            except UnreachableError:
                raise
            except Error as error:
                if isinstance(error, ApiError) and error.status != 403:
                    raise
                self._task.warn(f"Cannot read an earlier revision: {error}")
                self._releases[revision.id] = None
        return self._releases[revision.id]

    def find(self, release: Release) -> Revision | None:
        """Return the revision, among the latest, that holds this very release."""
        for revision in (self.state.pending, self.state.installed):
            stored = self.release(revision)
            is_twin = stored and (stored.version, stored.rendering) == (
                release.version,
                release.rendering,
            )
            if stored and is_twin and stored.has_objects_of(release):
                return revision
        return None

    def add(self, release: Release) -> Revision:
        """Store a release. The next `update` deletes it, unless that gives it a role."""
        revision, parts = pack(release)
        self._releases[revision.id] = release
        if self._task.check_mode or self.refusal:
            return replace(revision, parts=0)
        record = self._write(replace(self.state, stored=[*self.state.stored, revision]))
        self._store.write(revision, parts, record["metadata"]["uid"])
        return revision

    def update(self, **changes: Any) -> None:
        state = replace(self.state, **changes)
        if state != self.state:
            self._write(state)
        self._sweep([getattr(state, role) for role in _ROLES])

    def clear(self) -> None:
        """Forget everything. A record that stays for what was kept then tells of no install."""
        self.update(**vars(State(stored=self.state.stored)))

    def _sweep(self, wanted: Collection[Revision | None]) -> None:
        if self._task.check_mode:
            return
        left = []
        for revision in self.state.stored:
            if revision in wanted or not self._delete(revision):
                left.append(revision)
        if left != self.state.stored:
            self._write(replace(self.state, stored=left))

    def _delete(self, revision: Revision) -> bool:
        self._apply_set.hold()
        try:
            self._store.delete(revision)
        except ApiError as error:
            if error.status != 403:
                raise
            self._task.warn(f"Cannot delete an earlier revision: {error}")
            return False
        return True

    def _write(self, state: State) -> Object:
        self.state = state
        if self._task.check_mode:
            return {}
        self._apply_set.hold()
        version = state.installed.version if state.installed else ""
        annotations = {_HISTORY: json.dumps(asdict(state)), _VERSION: version or None}
        patch = {"metadata": {"annotations": annotations}}
        return self._task.client.patch(self.record, patch, fieldManager=_FIELD_MANAGER)


def _parsed(fields: Object) -> State:
    revisions = {role: fields[role] and Revision(**fields[role]) for role in _ROLES}
    stored = [Revision(**each) for each in fields["stored"]]
    return State(**{**fields, **revisions, "stored": stored})
