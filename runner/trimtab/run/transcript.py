"""Turns a run's events into what `ansible-playbook` prints without `-v`. Pure.

Runs are verbose by default, and so print every task's result. Those are long, and hold values
that are on their way into a Secret and cannot be masked yet, such as a password just generated.
"""

import re
from collections import deque
from collections.abc import Callable

_CONTROLS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_STATUS = re.compile(r"^(?:ok|changed|skipping): \[", re.M)
_RESULT = re.compile(r" =>(?! \(item=)")
_RETRY_RESULT = re.compile(r"Result was: .*", re.S)
_CHATTER = re.compile(
    r"^(?:task path: |redirecting \(type: |Skipping callback |statically imported: |META: "
    r"|Notification for handler |NOTIFIED HANDLER ).*\n?",
    re.M,
)
_COMPLAINT = re.compile(r"\[(?:DEPRECATION )?WARNING\]|\[ERROR\]|ERROR!")
_SHOWS_RESULT = ("debug", "assert", "ansible.legacy.debug")
_MOST_KEPT = 2**20


def printable(text: str) -> str:
    """Remove what would steer a terminal."""
    return _CONTROLS.sub("", text)


class Transcript:
    """The end of one run's output, as numbered entries."""

    def __init__(self, *, verbose: bool) -> None:
        self.first = 0
        """The number of the oldest entry that is kept."""
        self._entries: deque[str] = deque()
        self._size = 0
        self._verbose = verbose
        self._in_preamble = True

    def add(self, kind: str, action: str, text: str) -> tuple[int, str] | None:
        """Return the event's number and text, if it has anything to show."""
        text = printable(text)
        if not self._verbose:
            text = self._shorten(kind, action, text)
        if not (text := text.rstrip()):
            return None
        self._entries.append(text)
        self._size += len(text)
        while self._size > _MOST_KEPT and len(self._entries) > 1:
            self._size -= len(self._entries.popleft())
            self.first += 1
        return self.first + len(self._entries) - 1, text

    def entries(self, mask: Callable[[str], str]) -> list[str]:
        """Mask once more: the run may since have put a value that it printed into a Secret."""
        return [mask(entry) for entry in self._entries]

    def _shorten(self, kind: str, action: str, text: str) -> str:
        if self._in_preamble:
            # Versions and paths come first. From the first complaint on, everything counts.
            if kind != "playbook_on_play_start" and not _COMPLAINT.search(text):
                return ""
            self._in_preamble = False
        if kind == "playbook_on_start":
            return ""
        if kind == "runner_retry":
            return _RETRY_RESULT.sub("", text)
        if kind.endswith("_skipped") or (kind.endswith("_ok") and action not in _SHOWS_RESULT):
            text = without_result(text)
        return _CHATTER.sub("", text)


def without_result(text: str) -> str:
    # Two searches, since one pattern would take quadratic time on a loop item made to that end.
    status = _STATUS.search(text)
    result = status and _RESULT.search(text, status.end())
    return text[: result.start()] if result else text
