"""Tells a play's events from what it prints, though both come through one terminal.

ansible-runner frames each event with a fixed escape sequence, which a resource's text can hold too.
So the play frames them with a mark that is new for each run, and only that mark reaches
ansible-runner's parser as the sequence that it looks for.
"""

import secrets
from pathlib import Path
from typing import Any

from ansible_runner.utils import OutputEventFilter

from trimtab.errors import TrimtabError

MAX_PRINTED_CHARACTERS = 32 * 2**20
"""A task that prints more than this ends its job: the parser holds it all, several times over."""

_FRAME = "\x1b[K"
_SAME_ON_A_TERMINAL = "\x1b[0K"


def issue_mark(artifacts: Path) -> str:
    """Leave a new mark for `callback/awx_display.py`, which removes it before any task runs."""
    mark = f"\x1b[{secrets.token_hex(16)}K"
    (artifacts / "mark").write_text(mark)
    return mark


class EventParser(OutputEventFilter):
    def __init__(self, mark: str, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._mark = mark
        self._undecided = ""
        self._printed = 0

    def write(self, data: str) -> None:
        data, self._undecided = self._split_off_unfinished(self._undecided + data)
        self._printed = len(data) if self._mark in data else self._printed + len(data)
        if self._printed > MAX_PRINTED_CHARACTERS:
            raise TrimtabError(
                f"A task printed more than {MAX_PRINTED_CHARACTERS // 2**20} MiB; "
                "send its output to a file, or hide it with no_log"
            )
        super().write(data.replace(_FRAME, _SAME_ON_A_TERMINAL).replace(self._mark, _FRAME))

    def close(self) -> None:
        super().write(self._undecided)
        self._undecided = ""
        super().close()

    def _split_off_unfinished(self, data: str) -> tuple[str, str]:
        """A read may end inside the mark or the fixed sequence, which begin alike."""
        start = data.rfind("\x1b", 1 - len(self._mark))
        if start >= 0 and self._mark.startswith(data[start:]):
            return data[:start], data[start:]
        return data, ""
