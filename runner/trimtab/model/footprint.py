"""The one record of what a run read, wrote and created, with which rights, and what else it did.

It names things and holds no content. Each part is bounded, so that the controller can take it.
"""

from collections import Counter
from collections.abc import Collection, Hashable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.selectors import Selector
from trimtab.model.cause import Version
from trimtab.model.objects import GVK, Key
from trimtab.model.rights import Use

MOST_ENTRIES = 5000
_LONGEST_ENTRY = 2000
_TASKS_PER_RIGHT = 3
_VERSIONS_PER_OBJECT = 8

ABSENT = "absent"
UNANSWERED = "unanswered"
"""The read was refused or cut short, or was a watch."""

Place = tuple[GVK, str]
"""A kind, and a namespace that has dependents of that kind."""


class Read(NamedTuple):
    """One object, whether or not it existed, or a list. An empty field matches anything."""

    gvk: GVK
    namespace: str
    name: str
    selector: Selector = Selector()
    field_selector: str = ""

    @property
    def is_list(self) -> bool:
        return not self.name or bool(self.field_selector)


class Write(NamedTuple):
    verb: Literal["created", "updated", "deleted"]
    key: Key
    subresource: str = ""


class Right(NamedTuple):
    """As RBAC spells it. The namespace is empty for a request across the cluster."""

    verb: str
    group: str
    resource: str
    """With its subresource, such as `pods/exec`."""
    namespace: str


class Doubt(NamedTuple):
    """Something within the API that the run went by, and that cannot be compared later."""

    what: str
    right: Right | None = None
    task: str = ""


@dataclass
class Footprint:
    reads: dict[Read, str] = field(default_factory=dict)
    """The last answer: a resourceVersion, a digest of a list's versions, ABSENT or UNANSWERED."""
    writes: dict[Write, str | None] = field(default_factory=dict)
    """The resourceVersion that each left, or None for an object that is gone."""
    rights: dict[Right, list[str]] = field(default_factory=dict)
    """With the first tasks that used each."""
    implied: set[Use] = field(default_factory=set)
    """With --record-rights: what the server checked besides, such as the rules of a new Role."""
    outside: dict[str, str] = field(default_factory=dict)
    """The tasks that reached, or may have reached, outside the Kubernetes API, and by what."""
    refused: dict[str, str] = field(default_factory=dict)
    """Likewise, those that were kept from it."""
    files: set[str] = field(default_factory=set)
    """The files and folders that hold the play's content, or would if they existed."""
    variables: set[str] = field(default_factory=set)
    """What it read of the environment."""
    discovery: dict[str, str] = field(default_factory=dict)
    """By path, a digest of what the cluster said that it serves."""
    doubt: Doubt | None = None
    """The first, since one is enough."""

    places: set[Place] = field(default_factory=set)
    """Where the run has met dependents of its resource."""
    seen: dict[str, Counter[str]] = field(default_factory=dict)
    """By a dependent's UID, how often the run was shown each of its last resourceVersions."""
    wanted: dict[str, bool] = field(default_factory=dict)
    """By UID: False if the run deleted the object, True if it meant to have one that is going."""
    other_versions: dict[Key, bool] = field(default_factory=dict)
    """What names the resource as its owner in another version. False if the role wrote that."""
    read_unwatched: bool = False
    """It read dependents before their watch began, and may have missed a change between."""

    complete: bool = True
    """False once something did not fit. What is not listed may then have happened all the same."""

    def note_read(self, read: Read, answer: str) -> None:
        if self._admits(self.reads, read):
            self.reads[read] = answer

    def note_write(self, write: Write, version: str | None) -> None:
        if self._admits(self.writes, write):
            self.writes[write] = version

    def note_right(self, right: Right, task: str) -> None:
        if self._admits(self.rights, right):
            tasks = self.rights.setdefault(right, [])
            if task and task not in tasks and len(tasks) < _TASKS_PER_RIGHT:
                tasks.append(task)

    def note_implied(self, use: Use) -> None:
        if self._admits(self.implied, use):
            self.implied.add(use)

    def note_other_version(self, key: Key, *, by_role: bool) -> None:
        if self._admits(self.other_versions, key):
            self.other_versions[key] = self.other_versions.get(key, True) and not by_role

    def note_outside(self, task: str, means: str, *, refused: bool = False) -> None:
        tasks = self.refused if refused else self.outside
        if self._admits(tasks, task):
            tasks.setdefault(task, means[:_LONGEST_ENTRY])

    def note_doubt(self, what: str, right: Right | None = None, task: str = "") -> None:
        if not self.doubt:
            self.doubt = Doubt(what[:_LONGEST_ENTRY], right, task)

    def note_discovery(self, path: str, answer: str) -> None:
        if self._admits(self.discovery, path) and self.discovery.setdefault(path, answer) != answer:
            self.note_doubt(f"saw {path} change")

    def note_file(self, path: str) -> None:
        if self._admits(self.files, path):
            self.files.add(path)

    def note_variable(self, name: str) -> None:
        if self._admits(self.variables, name):
            self.variables.add(name)

    def note_place(self, place: Place) -> None:
        if self._admits(self.places, place):
            self.places.add(place)

    def note_wanted(self, uid: str, wanted: bool) -> None:
        if self._admits(self.wanted, uid):
            self.wanted[uid] = wanted

    def note_seen(self, version: Version) -> None:
        if version.resource_version and self._admits(self.seen, version.uid):
            versions = self.seen.setdefault(version.uid, Counter())
            versions[version.resource_version] += 1
            if len(versions) > _VERSIONS_PER_OBJECT:
                del versions[next(iter(versions))]

    def note_overlooked(self, version: Version, times: int) -> None:
        """A task was shown this only on its way to a write. The role may go by an earlier look."""
        if version.uid in self.seen:
            self.seen[version.uid] -= Counter({version.resource_version or "": times})

    def _admits(self, entries: Collection[Hashable], entry: Hashable) -> bool:
        fits = entry in entries or (
            len(entries) < MOST_ENTRIES and len(str(entry)) <= _LONGEST_ENTRY
        )
        self.complete &= fits
        return fits
