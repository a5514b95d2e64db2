"""What a run's writes would have made of the cluster. Pure."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.diff import diff
from trimtab.kube.discovery import Resource
from trimtab.model.objects import Object, uid
from trimtab.model.ownership import references
from trimtab.run.proxy.dry.request import Address

# Far above any that etcd gives, so that the two sorts are never confused.
_FIRST_VERSION = 10**15
_CRDS = ("apiextensions.k8s.io", "customresourcedefinitions")


@dataclass
class Entry:
    resource: Resource
    states: list[Object | None]
    """The live object, and then what each write made of it. None is an absent one."""
    version: int = 0
    unchecked: str = ""
    """Why the server could not judge it."""
    is_assumed_ready: bool = False
    was_read: bool = False
    is_derived: bool = False
    """A controller would make it, and not the run."""

    @property
    def live(self) -> Object | None:
        return self.states[0]

    @property
    def current(self) -> Object | None:
        return self.states[-1]


@dataclass
class Overlay:
    entries: dict[Address, Entry] = field(default_factory=dict)
    collected: set[str] = field(default_factory=set)
    """The UIDs of what was deleted together with its dependents."""
    listeners: list[Callable[[Entry], None]] = field(default_factory=list)
    _version: int = _FIRST_VERSION

    def next_version(self) -> str:
        self._version += 1
        return str(self._version)

    def put(
        self, address: Address, resource: Resource, live: Object | None, state: Object | None
    ) -> Entry:
        entry = self.entries.setdefault(address, Entry(resource, [live]))
        entry.states.append(state)
        entry.version = self._version
        for listener in self.listeners:
            listener(entry)
        return entry

    def of(self, resource: Resource, namespace: str = "") -> Iterator[Entry]:
        for address, entry in self.entries.items():
            is_of_kind = address[:2] == (resource.gvk.group, resource.plural)
            if is_of_kind and namespace in ("", address.namespace):
                yield entry

    def shows(self, obj: Object) -> bool:
        """Say whether an object has outlived the deletions of its namespace and its owners."""
        owners = {each.get("uid") for each in references(obj)}
        if owners and owners <= self.collected:
            return False
        home = self._namespace(obj["metadata"].get("namespace", ""))
        if not home or not home.live or None not in home.states:
            return True
        return home.current is not None and is_planned(obj["metadata"].get("resourceVersion"))

    def creates_namespace(self, name: str) -> bool:
        home = self._namespace(name)
        return bool(home and home.current and not home.live)

    def removes_namespace(self, name: str) -> bool:
        home = self._namespace(name)
        return bool(home and not home.current)

    def definitions(self) -> Iterator[Entry]:
        """Yield the CRDs that the server does not have as the run has left them."""
        crds = (entry for address, entry in self.entries.items() if address[:2] == _CRDS)
        return filter(_redefines, crds)

    def definition(self, resource: Resource) -> Entry | None:
        entry = self.entries.get(Address(*_CRDS, "", f"{resource.plural}.{resource.gvk.group}"))
        return entry if entry and _redefines(entry) else None

    def created_names(self) -> Iterator[str]:
        for address, entry in self.entries.items():
            if entry.current and not entry.live:
                yield address.name

    @property
    def has_changes(self) -> bool:
        return any(
            diff(entry.live, state) for entry in self.entries.values() for state in entry.states
        )

    def _namespace(self, name: str) -> Entry | None:
        return self.entries.get(Address("", "namespaces", "", name))


def _redefines(crd: Entry) -> bool:
    return not (crd.live and crd.current) or crd.live["spec"] != crd.current["spec"]


def is_planned(version: str | None) -> bool:
    return bool(version and version.isdecimal() and int(version) > _FIRST_VERSION)


def is_stored(live: Object | None, current: Object) -> bool:
    """Say whether the server has this very object, if in an earlier state."""
    return live is not None and uid(live) == uid(current)
