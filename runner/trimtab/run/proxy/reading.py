"""Notes one read of stored objects, whose answer may come in parts."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.selectors import Selector
from trimtab.config.following import follows_reads
from trimtab.model import answers, objects
from trimtab.model.cause import Version
from trimtab.model.footprint import ABSENT, UNANSWERED, Read
from trimtab.model.objects import SECRET, Key, Object
from trimtab.model.snapshot import Snapshot
from trimtab.run.proxy.tracker import RequestTracker, is_whole


class Reading:
    def __init__(self, tracker: RequestTracker, query: Mapping[str, str], *, applies: bool) -> None:
        """`applies` is for the look that `kubectl apply` takes at what it is to keep in place."""
        self.tracker, self._applies = tracker, applies
        self._session, self._read = tracker.session, read_of(tracker.key, query)
        self._is_input = follows_reads(self._session.watch, tracker.key.gvk)
        self._is_of_objects = tracker.target.subresource in ("", "status")
        self._repeated = False
        self._continues = "continue" in query
        earlier_pages = self._session.answers.get(self._read, UNANSWERED)
        self._list, self._version = earlier_pages if self._continues else "0", UNANSWERED

    async def begin(self) -> None:
        """Register an input before it is read, so that no change can fall between the two."""
        read = self._read
        self._session.footprint.note_read(read, UNANSWERED)
        if self._is_input:
            await self._session.uplink.follow(read.gvk, read.namespace, read)

    async def must_be_repeated(self, found: Sequence[Object]) -> bool:
        """A watch that begins after the read would not see a change between the two."""
        began = self._is_of_objects and await self.tracker.follow_owned(found)
        must, self._repeated = began and not self._repeated, True
        return must

    async def note_more(self, found: Sequence[Object]) -> None:
        """It is too late to read again: the client has the start of this answer."""
        self._session.footprint.read_unwatched |= await self.tracker.follow_owned(found)
        self.note(found)

    def note(self, found: Sequence[Object]) -> None:
        tracker, key = self.tracker, self.tracker.key
        if not key.name:
            own = self._session.owner.uid  # the resource is compared by its content
            self._list = answers.of_list(map(Version.of, found), self._list, but=own)
        elif found:
            self._version = Version.of(found[0]).resource_version or UNANSWERED
        if not self._is_of_objects:
            return
        everything = key.name or self._is_input or key.gvk == SECRET
        for obj in found if everything else filter(tracker.is_dependent, found):
            tracker.note_seen(obj)
        if self._is_input and (whole := list(filter(is_whole, found))):
            inputs = {Key.of(key.gvk, obj): Snapshot.of(key.gvk, obj) for obj in whole}
            self._session.uplink.remember(key.gvk, key.namespace, inputs)
        if key.name and self._applies:
            self._session.borrowed.keep(key.gvk.kind, key.namespace, key.name)
            for terminating in filter(objects.is_deleting, found):
                tracker.note_wanted(terminating)

    def end(self, status: int) -> None:
        if status == 200:
            answer = self._version if self.tracker.key.name else self._list
        else:
            answer = ABSENT if status == 404 else UNANSWERED
        session, target = self._session, self.tracker.target
        session.footprint.note_read(self._read, answer)
        if status not in (200, 404):
            what = f"got {status} for a read of {target.plural}"
            session.footprint.note_doubt(what, target.right("GET"))
        elif session.answers.get(self._read, answer) != answer and not self._continues:
            session.footprint.note_doubt(f"saw {target.plural} change", target.right("GET"))
        session.answers[self._read] = answer


def read_of(key: Key, query: Mapping[str, str]) -> Read:
    if key.name:
        return Read(*key)
    name, selector, fields = "", Selector(), query.get("fieldSelector", "")
    with suppress(ValueError):  # one that we cannot read counts as matching everything
        selector = Selector.parse(query.get("labelSelector", ""))
    for term in fields.split(","):
        if term.startswith("metadata.name="):
            name = name or term.partition("=")[2].lstrip("=")
    return Read(key.gvk, key.namespace, name, selector, fields)
