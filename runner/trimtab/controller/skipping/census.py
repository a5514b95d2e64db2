"""The versions and labels of all objects of one kind, from which many reads can be answered."""

from collections import defaultdict
from collections.abc import Iterable

from trimtab.model import answers, objects
from trimtab.model.cause import Version
from trimtab.model.footprint import ABSENT, UNANSWERED, Read
from trimtab.model.objects import Object

_Name = tuple[str, str]


class Census:
    def __init__(self) -> None:
        self._objects: dict[_Name, tuple[Version, dict[str, str]]] = {}
        self._having: dict[tuple[str, ...], list[_Name]] = defaultdict(list)
        """By namespace, or by label and value."""
        self._lists: dict[tuple[Read, str], str] = {}
        self._uids: set[str] = set()

    def add(self, found: Iterable[Object]) -> None:
        for obj in found:
            name = obj["metadata"].get("namespace", ""), obj["metadata"]["name"]
            self._objects[name] = Version.of(obj), objects.labels(obj)
            self._uids.add(objects.uid(obj))
            for trait in (name[:1], *objects.labels(obj).items()):
                self._having[trait].append(name)

    def answer(self, read: Read, own_uid: str) -> str:
        """As the run's proxy would note it. It knows no field selectors."""
        if not read.is_list:
            found = self._objects.get((read.namespace, read.name))
            return (found[0].resource_version or UNANSWERED) if found else ABSENT
        question = read, own_uid if own_uid in self._uids else ""
        if question not in self._lists:
            versions = (
                self._objects[name][0]
                for name in self._candidates(read)
                if read.namespace in ("", name[0]) and read.selector.matches(self._objects[name][1])
            )
            self._lists[question] = answers.of_list(versions, but=own_uid)
        return self._lists[question]

    def _candidates(self, read: Read) -> Iterable[_Name]:
        """The fewest that hold all matches, so that a fleet's lists do not each scan the kind."""
        traits: list[tuple[str, ...]] = [(read.namespace,)] if read.namespace else []
        traits += [
            (each.key, *each.values)
            for each in read.selector.requirements
            if each.operator == "In" and len(each.values) == 1
        ]
        choices = sorted((self._having.get(trait, []) for trait in traits), key=len)
        return choices[0] if choices else self._objects
