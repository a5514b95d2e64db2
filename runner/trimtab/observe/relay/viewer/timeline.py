"""Merges replicas' streams into one, in which nothing comes twice. Pure."""

from collections.abc import Iterable, Iterator

from trimtab.observe.relay.wire import Message
from trimtab.run.records import Summary


def latest_runs(history: Iterable[Message], count: int) -> list[Summary]:
    """Return the last word on each of the last runs, oldest first."""
    runs = {each["run"]["id"]: each["run"] for each in history if "run" in each}
    return sorted(runs.values(), key=lambda run: run["started"])[-count:]


class Timeline:
    """A replica that is reached late, or again, repeats its history. Only the news gets through."""

    def __init__(self) -> None:
        self._horizon: str | None = None
        """Runs that began before this were not asked for."""
        self._next_entry: dict[str, int] = {}
        self._ended: set[str] = set()
        self._told_of_loss = False

    def catch_up(self, history: list[Message], count: int) -> Iterator[Message]:
        runs = latest_runs(history, count if self._horizon is None else len(history))
        if self._horizon is None:
            self._horizon = runs[0]["started"] if runs else ""
        for run in runs:
            if run["started"] >= self._horizon:
                for message in history:
                    if (message.get("run") or message).get("id") == run["id"]:
                        yield from self.sift(message)

    def sift(self, message: Message) -> Iterator[Message]:
        match message["type"]:
            case "started" if message["run"]["id"] not in self._next_entry:
                self._next_entry[message["run"]["id"]] = 0
                yield message
            case "output" if message["id"] not in self._ended:
                yield from self._new_output(message["id"], message["first"], message["entries"])
            case "ended" if message["run"]["id"] not in self._ended:
                self._ended.add(message["run"]["id"])
                self._next_entry.setdefault(message["run"]["id"], 0)
                yield message
            case "lost":
                self._told_of_loss = True
                yield message

    def _new_output(self, ident: str, first: int, entries: list[str]) -> Iterator[Message]:
        expected = self._next_entry.get(ident, 0)
        if first > expected and not self._told_of_loss:
            yield {"type": "omitted", "id": ident, "events": first - expected}
        self._told_of_loss = False
        for text in entries[max(expected - first, 0) :]:
            yield {"type": "output", "id": ident, "text": text}
        self._next_entry[ident] = max(expected, first + len(entries))
