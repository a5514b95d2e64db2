"""Which Secrets and ConfigMaps each resource's role has read."""

from collections.abc import Iterable, Mapping

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.selectors import Selector
from trimtab.model.footprint import Read
from trimtab.model.objects import GVK, Key


class Inputs:
    def __init__(self) -> None:
        self._by_reader: dict[Key, set[Read]] = {}
        self._by_place: dict[tuple[GVK, str, str], set[tuple[Key, Selector]]] = {}

    def add(self, reader: Key, read: Read) -> None:
        self._by_reader.setdefault(reader, set()).add(_widened(read))
        self._by_place.setdefault(read[:3], set()).add((reader, read.selector))

    def keep_only(self, reader: Key, still_read: Iterable[Read] = ()) -> None:
        reads = set(map(_widened, still_read))
        had = self._by_reader.pop(reader, set())
        for read in had - reads:
            self._by_place[read[:3]].discard((reader, read.selector))
            if not self._by_place[read[:3]]:
                del self._by_place[read[:3]]
        if kept := had & reads:
            self._by_reader[reader] = kept

    def readers(self, key: Key, labels: Mapping[str, str]) -> set[Key]:
        return {
            reader
            for namespace in (key.namespace, "")
            for name in (key.name, "")
            for reader, selector in self._by_place.get((key.gvk, namespace, name), ())
            if selector.matches(labels)
        }


def _widened(read: Read) -> Read:
    return read._replace(field_selector="")
